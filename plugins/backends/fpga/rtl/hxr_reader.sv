// The AXI4 master's read half. It checks each burst's range, keeps up to four open, and says where
// each beat belongs. Fetches go before loads. It always takes data, so that the bus always drains.
module hxr_reader (
    input logic clk,
    input logic clear,
    input logic halted,
    input logic [19:0] base_page,
    input logic [27:0] memory_lines,

    input logic fetch_valid,
    output logic fetch_ready,
    input logic [25:0] fetch_index,
    input logic burst_valid,
    output logic burst_ready,
    input logic [27:0] burst_source,
    input logic [3:0] burst_lines,
    input logic [1:0] burst_target,
    input logic [13:0] burst_destination,
    input logic burst_ends_load,

    output logic [31:0] araddr,
    output logic [7:0] arlen,
    output logic arvalid,
    input logic arready,
    input logic [63:0] rdata,
    input logic [1:0] rresp,
    input logic rlast,
    input logic rvalid,

    output logic beat_valid,
    output logic [63:0] beat,
    output logic [1:0] beat_target,
    output logic [14:0] beat_address,
    output logic beat_is_last,
    output logic load_done,

    output logic [3:0] fault,
    output logic idle
);
  localparam integer LOG_OPEN = 2;

  logic [27:0] source;
  logic [3:0] lines;
  logic [LOG_OPEN:0] open_bursts;
  logic is_free, is_asked, is_in_range, issue;
  assign source = fetch_valid ? {fetch_index, 2'b0} : burst_source;
  assign lines = fetch_valid ? 4'd4 : burst_lines;
  assign is_free = !clear && !halted && !arvalid && !open_bursts[LOG_OPEN];
  assign is_asked = is_free && (fetch_valid || burst_valid);
  assign is_in_range = {1'b0, source} + {25'b0, lines} <= {1'b0, memory_lines};
  assign issue = is_asked && is_in_range;
  assign fetch_ready = issue;
  assign burst_ready = issue && !fetch_valid;
  assign idle = open_bursts == 0;

  logic [1:0] target;
  logic [13:0] destination;
  logic ends_load;
  logic [16:0] burst_tag;
  assign burst_tag = {burst_target, burst_destination, burst_ends_load};
  hxr_fifo #(
      .WIDTH(17),
      .LOG_DEPTH(LOG_OPEN)
  ) tags (
      .clk,
      .clear,
      .push (issue),
      .tail (fetch_valid ? {hxr::TARGET_DISPATCHER, 15'b0} : burst_tag),
      .pop  (rvalid && rlast),
      .head ({target, destination, ends_load}),
      .count(open_bursts)
  );

  logic [3:0] beats_seen;
  always_ff @(posedge clk) begin
    if (arready) arvalid <= 0;
    if (issue) begin
      arvalid <= 1;
      araddr  <= {base_page, 12'b0} + {source, 4'b0};
      arlen   <= {3'b0, lines, 1'b0} - 1;
    end
    if (is_asked && !is_in_range) fault <= hxr::FAULT_READ_RANGE;

    beat_valid <= rvalid;
    load_done  <= rvalid && rlast && ends_load;
    if (rvalid) begin
      beat <= rdata;
      beat_target <= target;
      beat_address <= {destination, 1'b0} + {11'b0, beats_seen};
      beat_is_last <= rlast;
      beats_seen <= rlast ? 0 : beats_seen + 1;
      if (rresp != 0) fault <= hxr::FAULT_READ_BUS;
    end
    if (clear) begin
      arvalid <= 0;
      beats_seen <= 0;
      fault <= hxr::FAULT_NONE;
    end
  end
endmodule
