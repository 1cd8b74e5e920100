// Multiplies 16 activations by a 16 x 16 matrix each cycle. The sums come three cycles later.
//
// Two output channels share each multiplier, as the fields of w1 * 2^17 + w0, which fits a DSP's
// 25-bit port. Four products can be summed before the low field would reach the high one. Both need
// every weight to lie within [-127, 127].
module hxr_array (
    input logic clk,
    input logic valid,
    input logic [127:0] activations,
    input logic [2047:0] weights,  // A line for each output channel.
    output logic [16*32-1:0] sums
);
  logic has_products, has_quads;
  always_ff @(posedge clk) begin
    has_products <= valid;
    has_quads <= has_products;
  end

  for (genvar pair = 0; pair < 8; pair++) begin : g_pair
    for (genvar i = 0; i < 16; i++) begin : g_input
      logic signed [7:0] activation, low, high;
      logic signed [24:0] both;
      logic signed [31:0] product;
      assign activation = activations[8*i+:8];
      assign low = weights[256*pair+8*i+:8];
      assign high = weights[256*pair+128+8*i+:8];
      assign both = {high, 17'b0} + 25'(low);
      always_ff @(posedge clk) if (valid) product <= both * activation;
    end

    for (genvar q = 0; q < 4; q++) begin : g_quad
      logic signed [33:0] quad;
      logic signed [18:0] low, high;
      always_ff @(posedge clk) begin
        if (has_products) begin
          quad <= 34'(g_input[4*q].product) + 34'(g_input[4*q+1].product)
              + 34'(g_input[4*q+2].product) + 34'(g_input[4*q+3].product);
        end
      end
      // A negative low field has borrowed 1 from the high one.
      assign low  = 19'($signed(quad[16:0]));
      assign high = 19'($signed(quad[33:17])) + {18'b0, quad[16]};
    end

    logic signed [18:0] low_sum, high_sum;
    assign sums[64*pair+:64] = {32'(high_sum), 32'(low_sum)};

    always_ff @(posedge clk) begin
      if (has_quads) begin
        low_sum  <= g_quad[0].low + g_quad[1].low + g_quad[2].low + g_quad[3].low;
        high_sum <= g_quad[0].high + g_quad[1].high + g_quad[2].high + g_quad[3].high;
      end
    end
  end
endmodule
