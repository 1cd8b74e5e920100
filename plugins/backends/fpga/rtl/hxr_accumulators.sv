// Reduces a pixel's steps to 16 totals: sums of products, sums of activations, or their maxima.
module hxr_accumulators (
    input logic clk,
    input logic clear,
    input logic [1:0] mode,

    input logic step,
    input logic starts_pixel,
    input logic ends_pixel,
    input logic [127:0] activations,
    input logic [2047:0] weights,

    output logic has_totals,  // For one cycle. The totals hold until the next pixel's.
    output logic [16*32-1:0] totals
);
  logic [16*32-1:0] sums;
  hxr_array array (
      .clk,
      .valid(step && mode == hxr::MODE_PRODUCT),
      .activations,
      .weights,
      .sums
  );

  // These keep pace with the array.
  logic [2:0] steps, starts, ends;
  logic [127:0] after_one, after_two, after_three;
  logic has_ended;
  always_ff @(posedge clk) begin
    steps  <= {steps[1:0], step};
    starts <= {starts[1:0], starts_pixel};
    ends   <= {ends[1:0], ends_pixel};
    if (mode != hxr::MODE_PRODUCT) begin
      after_one   <= activations;
      after_two   <= after_one;
      after_three <= after_two;
    end
    has_ended  <= steps[2] && ends[2];
    has_totals <= has_ended;
    if (clear) begin
      steps <= 0;
      has_ended <= 0;
      has_totals <= 0;
    end
  end

  for (genvar c = 0; c < 16; c++) begin : g_channel
    logic signed [7:0] activation;
    logic signed [31:0] term, total;
    logic restarts;
    assign activation = after_three[8*c+:8];
    assign term = mode == hxr::MODE_PRODUCT ? sums[32*c+:32] : 32'(activation);
    assign restarts = starts[2] || (mode == hxr::MODE_MAX && activation > $signed(total[7:0]));

    always_ff @(posedge clk) begin
      if (steps[2] && (restarts || mode != hxr::MODE_MAX)) total <= (restarts ? 0 : total) + term;
      if (has_ended) totals[32*c+:32] <= total;
    end
  end
endmodule
