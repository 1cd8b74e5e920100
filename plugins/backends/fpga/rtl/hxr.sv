// What software sees of the engine: its geometry, registers and commands. The build derives the
// driver's `interface.hpp` from this file, so keep to one declaration a line.
//
// Memory is counted in lines of 16 bytes. A line holds one pixel of one block of 16 channels.
// Offsets are from MEM_BASE. Addresses in the on-chip buffers wrap around.
package hxr;

  localparam logic [31:0] MAGIC = 32'h48585230;
  localparam logic [31:0] VERSION = 32'd1;

  localparam integer LANES = 16;
  localparam integer WEIGHT_WORDS = 1024;  // A word is 16 lines: one for each output channel.
  localparam integer ACTIVATION_LINES = 8192;
  localparam integer RESIDUAL_LINES = 2048;

  // Byte addresses of the 32-bit registers. Those that describe a job ignore writes during one.
  typedef enum logic [11:0] {
    REG_ID = 12'h000,
    REG_VERSION = 12'h004,
    REG_CONTROL = 12'h008,
    REG_STATUS = 12'h00c,  // Write 1 to clear DONE or FAILED.
    REG_IRQ_ENABLE = 12'h010,  // The interrupt is high while this and DONE or FAILED are set.
    REG_MEM_BASE = 12'h014,  // A bus address, and a multiple of 4 KiB.
    REG_MEM_SIZE = 12'h018,  // In bytes. No transfer leaves it.
    REG_COMMANDS = 12'h01c,  // The first command's offset in bytes: a multiple of 64.
    REG_FAULT = 12'h020,  // A job's first fault. This and the counters are cleared by START.
    REG_ACCEPTED = 12'h024,  // Commands, so also the index of a bad one.
    REG_LOADS_DONE = 12'h028,
    REG_CONVS_DONE = 12'h02c,
    REG_CYCLES = 12'h030,
    REG_ACTIVE_CYCLES = 12'h034,
    REG_LOAD_STALLS = 12'h038,
    REG_STORE_STALLS = 12'h03c
  } register_e;

  typedef enum logic [1:0] {
    CONTROL_START = 2'd1,
    CONTROL_ABORT = 2'd2  // Starts no more bursts, and fails the job when the open ones end.
  } control_e;

  typedef enum logic [2:0] {
    STATUS_BUSY = 3'd1,
    STATUS_DONE = 3'd2,
    STATUS_FAILED = 3'd4
  } status_e;

  typedef enum logic [3:0] {
    FAULT_NONE = 4'd0,
    FAULT_OPCODE = 4'd1,
    FAULT_FIELD = 4'd2,  // A count of 0, an unknown target or mode, or a reserved bit that is set.
    FAULT_WAIT = 4'd3,  // It waits for a later command, and so for ever.
    FAULT_READ_RANGE = 4'd4,
    FAULT_WRITE_RANGE = 4'd5,
    FAULT_READ_BUS = 4'd6,
    FAULT_WRITE_BUS = 4'd7,
    FAULT_ABORTED = 4'd8
  } fault_e;

  // A command is 64 bytes, little-endian: a header, a body, and zeros. A struct's last field has
  // the lowest bits. Loads run in order in one queue, and convs and stamps in another.
  typedef enum logic [7:0] {
    OP_LOAD = 8'd1,
    OP_CONV = 8'd2,
    OP_STAMP = 8'd3,
    OP_END = 8'd4  // Ends the job when all earlier commands are done.
  } opcode_e;

  typedef struct packed {
    logic [27:0] wait_convs;  // It starts when this many are done: their writes are acknowledged.
    logic [27:0] wait_loads;
    logic [7:0] opcode;
  } header_t;

  typedef enum logic [1:0] {
    TARGET_WEIGHTS = 2'd0,
    TARGET_ACTIVATIONS = 2'd1,
    TARGET_RESIDUALS = 2'd2,
    TARGET_DISPATCHER = 2'd3  // For the engine's own fetches.
  } target_e;

  // Gathers planes of rows of lines from memory into consecutive lines of a buffer.
  typedef struct packed {
    logic [27:0] plane_stride;
    logic [14:0] planes;
    logic [27:0] row_stride;
    logic [14:0] rows;
    logic [14:0] lines;
    logic [13:0] destination;
    logic [1:0] target;
    logic [27:0] source;
  } load_t;

  typedef enum logic [1:0] {
    MODE_PRODUCT = 2'd0,  // Sums each line's product with the next word of weights.
    MODE_SUM = 2'd1,  // Sums the lines, channel by channel.
    MODE_MAX = 2'd2
  } mode_e;

  // Slides a window over a tile of the activation buffer, and writes 16 channels of each pixel.
  // The loops, the outermost first, are rows, columns, taps_y, taps_x and blocks.
  typedef struct packed {
    logic [1:0] mode;
    logic [0:0] raw;  // Writes each sum plus its bias as an int32: four lines a pixel.
    logic [9:0] channels;  // The word of 16 `channel_t`. The weights follow it.
    logic [12:0] origin;  // The first tap's line, as if the tile went on into its padding.
    logic [12:0] row_step;  // In lines, as the next two are.
    logic [12:0] tap_row_step;
    logic [12:0] block_step;
    logic [13:0] height;  // Of the tile. A tap outside it reads `pad`.
    logic [13:0] width;
    logic [13:0] top;  // Padding.
    logic [13:0] left;
    logic signed [7:0] pad;
    logic [13:0] rows;
    logic [13:0] columns;
    logic [13:0] taps_y;
    logic [13:0] taps_x;
    logic [9:0] blocks;
    logic [13:0] stride_y;
    logic [13:0] stride_x;
    logic [13:0] dilation_y;
    logic [13:0] dilation_x;
    logic [10:0] residuals;  // The first pixel's line. The others follow.
    logic [16:0] residual_scale;  // 0 for no residual.
    logic signed [7:0] least;
    logic signed [7:0] greatest;
    logic [27:0] row_stride;  // Of the destination, as the next is.
    logic [13:0] pixel_stride;
    logic [27:0] destination;
  } conv_t;

  // Writes one line: the counters from REG_CYCLES on. It counts as a conv.
  typedef struct packed {
    logic [27:0] destination;
  } stamp_t;

  // A result is ((sum + bias) * multiplier >> shift) + offset + residual * residual_scale, shifted
  // right by FRACTION_BITS and clamped. Shifts round down, and only the first sum can wrap.
  localparam integer FRACTION_BITS = 12;

  // One line for each output channel.
  typedef struct packed {
    logic [5:0] shift;
    logic [16:0] multiplier;
    logic signed [31:0] offset;
    logic signed [31:0] bias;
  } channel_t;

endpackage
