// A queue whose head is visible without a read cycle. Its user never overfills or overdraws it.
module hxr_fifo #(
    parameter integer WIDTH = 8,
    parameter integer LOG_DEPTH = 5
) (
    input logic clk,
    input logic clear,
    input logic push,
    input logic [WIDTH-1:0] tail,
    input logic pop,
    output logic [WIDTH-1:0] head,
    output logic [LOG_DEPTH:0] count  // Its top bit says that the queue is full.
);
  logic [WIDTH-1:0] entries[0:(1<<LOG_DEPTH)-1];
  logic [LOG_DEPTH:0] pushed, popped;

  assign head  = entries[popped[LOG_DEPTH-1:0]];
  assign count = pushed - popped;

  always_ff @(posedge clk) begin
    if (push) begin
      entries[pushed[LOG_DEPTH-1:0]] <= tail;
      pushed <= pushed + 1;
    end
    if (pop) popped <= popped + 1;
    if (clear) begin
      pushed <= 0;
      popped <= 0;
    end
  end
endmodule
