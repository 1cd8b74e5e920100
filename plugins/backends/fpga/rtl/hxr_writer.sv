// The AXI4 master's write half. It gathers neighbouring beats into bursts, on the loader's rule,
// and checks each one's range. A burst starts only when all its data are here, so it always ends.
module hxr_writer (
    input logic clk,
    input logic clear,
    input logic halted,
    input logic [19:0] base_page,
    input logic [27:0] memory_lines,

    output logic has_room,  // For a pixel, and for all that may be on their way before it.
    input logic beat_valid,
    input logic [63:0] beat,
    input logic [28:0] beat_address,
    input logic beat_ends_run,  // The next beat is not its neighbour.
    input logic beat_ends_conv,

    output logic [31:0] awaddr,
    output logic [7:0] awlen,
    output logic awvalid,
    input logic awready,
    output logic [63:0] wdata,
    output logic wlast,
    output logic wvalid,
    input logic wready,
    input logic [1:0] bresp,
    input logic bvalid,

    output logic conv_done,
    output logic [3:0] fault,
    output logic idle
);
  localparam integer LOG_OPEN = 3;

  logic [6:0] beats_held;
  assign has_room = beats_held < 40;

  hxr_fifo #(
      .WIDTH(64),
      .LOG_DEPTH(6)
  ) beats (
      .clk,
      .clear,
      .push (beat_valid),
      .tail (beat),
      .pop  (wvalid && wready),
      .head (wdata),
      .count(beats_held)
  );

  // A burst is known by its last line and its length. It has two beats or more, so 32 always fit.
  logic [3:0] gathered, length;
  logic [27:0] last_line;
  logic [5:0] bursts_held;
  logic [LOG_OPEN:0] open_bursts;
  logic closes, ends_conv, is_asked, is_in_range, issue;
  assign closes = beat_valid && (beat_ends_run || beat_ends_conv || &beat_address[3:0]);
  assign is_asked = !clear && !halted && bursts_held != 0 && !awvalid && !wvalid
      && !open_bursts[LOG_OPEN];
  assign is_in_range = last_line < memory_lines;
  assign issue = is_asked && is_in_range;

  hxr_fifo #(
      .WIDTH(33),
      .LOG_DEPTH(5)
  ) bursts (
      .clk,
      .clear,
      .push (closes),
      .tail ({beat_address[28:1], gathered, beat_ends_conv}),
      .pop  (issue),
      .head ({last_line, length, ends_conv}),
      .count(bursts_held)
  );

  logic answer_ends_conv;
  hxr_fifo #(
      .WIDTH(1),
      .LOG_DEPTH(LOG_OPEN)
  ) tags (
      .clk,
      .clear,
      .push (issue),
      .tail (ends_conv),
      .pop  (bvalid),
      .head (answer_ends_conv),
      .count(open_bursts)
  );

  logic [3:0] beats_left;
  assign wlast = beats_left == 0;
  assign idle  = open_bursts == 0;

  always_ff @(posedge clk) begin
    if (beat_valid) gathered <= closes ? 0 : gathered + 1;
    if (awready) awvalid <= 0;
    if (wvalid && wready) begin
      wvalid <= !wlast;
      beats_left <= beats_left - 1;
    end
    if (issue) begin
      awvalid <= 1;
      wvalid <= 1;
      awaddr <= {base_page, 12'b0} + {last_line[27:3], last_line[2:0] - length[3:1], 4'b0};
      awlen <= {4'b0, length};
      beats_left <= length;
    end
    if (is_asked && !is_in_range) fault <= hxr::FAULT_WRITE_RANGE;
    if (bvalid && bresp != 0) fault <= hxr::FAULT_WRITE_BUS;
    conv_done <= bvalid && answer_ends_conv;
    if (clear) begin
      gathered <= 0;
      awvalid <= 0;
      wvalid <= 0;
      fault <= hxr::FAULT_NONE;
    end
  end
endmodule
