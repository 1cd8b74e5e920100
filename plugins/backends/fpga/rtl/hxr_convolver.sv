// Runs convs and stamps, one at a time, from the three buffers that loads fill.
module hxr_convolver (
    input logic clk,
    input logic clear,

    input logic conv_valid,
    output logic conv_ready,
    input logic is_stamp,
    input hxr::conv_t next_conv,
    input logic [127:0] counters,

    input logic fill,
    input logic [1:0] fill_target,
    input logic [14:0] fill_address,
    input logic [63:0] fill_beat,

    input logic has_room,
    output logic beat_valid,
    output logic [63:0] beat,
    output logic [28:0] beat_address,
    output logic beat_ends_run,
    output logic beat_ends_conv,

    output logic active,
    output logic load_stall,
    output logic store_stall
);
  typedef enum logic [2:0] {
    IDLE,
    READ_CHANNELS,
    START,
    RUN,
    STAMP_LOW,
    STAMP_HIGH
  } state_e;

  state_e state;
  hxr::conv_t conv;
  logic result_valid, result_ends_run, result_ends_conv;
  logic [63:0] result;
  logic [28:0] result_address;
  assign conv_ready = state == IDLE && has_room;

  always_ff @(posedge clk) begin
    beat_valid <= 0;
    case (state)
      IDLE:
      if (conv_valid && conv_ready) begin
        conv  <= next_conv;
        state <= is_stamp ? STAMP_LOW : READ_CHANNELS;
      end
      READ_CHANNELS: state <= START;
      START: state <= RUN;
      RUN:
      if (result_valid) begin
        beat_valid <= 1;
        beat <= result;
        beat_address <= result_address;
        beat_ends_run <= result_ends_run;
        beat_ends_conv <= result_ends_conv;
        if (result_ends_conv) state <= IDLE;
      end
      default: begin
        beat_valid <= 1;
        beat <= state == STAMP_LOW ? counters[63:0] : counters[127:64];
        beat_address <= {conv.destination, state == STAMP_HIGH};
        beat_ends_run <= 0;
        beat_ends_conv <= state == STAMP_HIGH;
        state <= state == STAMP_LOW ? STAMP_HIGH : IDLE;
      end
    endcase
    if (clear) begin
      state <= IDLE;
      beat_valid <= 0;
    end
  end

  // Pixels end no faster than the output stage takes them.
  logic [2:0] pause;
  logic running, step, is_padding, starts_pixel, ends_pixel;
  logic [12:0] line;
  logic [9:0] word;
  hxr_window window (
      .clk,
      .clear,
      .conv,
      .start(state == START),
      .may_end_pixel(has_room && pause == 0),
      .running,
      .step,
      .line,
      .word,
      .is_padding,
      .starts_pixel,
      .ends_pixel
  );

  assign active = step;
  assign load_stall = state == IDLE && !conv_valid;
  assign store_stall = (running && !step) || (state == IDLE && conv_valid && !has_room);

  // These keep pace with the buffers.
  logic stepped, was_padding, started_pixel, ended_pixel;
  always_ff @(posedge clk) begin
    if (pause != 0) pause <= pause - 1;
    if (step && ends_pixel) pause <= conv.raw ? 7 : 3;
    stepped <= step && !clear;
    was_padding <= is_padding;
    started_pixel <= starts_pixel;
    ended_pixel <= ends_pixel;
    if (clear) pause <= 0;
  end

  logic [2047:0] weights;
  hxr_buffer #(
      .LOG_BANKS(5),
      .LOG_WORDS($clog2(hxr::WEIGHT_WORDS))
  ) weight_buffer (
      .clk,
      .write(fill && fill_target == hxr::TARGET_WEIGHTS),
      .beat_address(fill_address),
      .beat(fill_beat),
      .read(state == READ_CHANNELS || (step && conv.mode == hxr::MODE_PRODUCT)),
      .word_address(state == READ_CHANNELS ? conv.channels : word),
      .word(weights)
  );

  logic [8*hxr::LANES-1:0] activations;
  hxr_buffer #(
      .LOG_WORDS($clog2(hxr::ACTIVATION_LINES))
  ) activation_buffer (
      .clk,
      .write(fill && fill_target == hxr::TARGET_ACTIVATIONS),
      .beat_address(fill_address[13:0]),
      .beat(fill_beat),
      .read(step),
      .word_address(line),
      .word(activations)
  );

  logic read_residuals;
  logic [10:0] residual_line;
  logic [8*hxr::LANES-1:0] residuals;
  hxr_buffer #(
      .LOG_WORDS($clog2(hxr::RESIDUAL_LINES))
  ) residual_buffer (
      .clk,
      .write(fill && fill_target == hxr::TARGET_RESIDUALS),
      .beat_address(fill_address[11:0]),
      .beat(fill_beat),
      .read(read_residuals),
      .word_address(residual_line),
      .word(residuals)
  );

  logic has_totals;
  logic [32*hxr::LANES-1:0] totals;
  hxr_accumulators accumulators (
      .clk,
      .clear,
      .mode(conv.mode),
      .step(stepped),
      .starts_pixel(started_pixel),
      .ends_pixel(ended_pixel),
      .activations(was_padding ? {16{conv.pad}} : activations),
      .weights,
      .has_totals,
      .totals
  );

  hxr_output output_stage (
      .clk,
      .clear,
      .conv,
      .start(state == START),
      .channel_word(weights),
      .has_totals,
      .totals,
      .read_residuals,
      .residual_line,
      .residuals,
      .beat_valid(result_valid),
      .beat(result),
      .beat_address(result_address),
      .beat_ends_run(result_ends_run),
      .beat_ends_conv(result_ends_conv)
  );
endmodule
