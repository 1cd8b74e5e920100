// Turns one channel's total into a byte, as `hxr::channel_t` says, in four stages.
module hxr_requantizer (
    input logic clk,
    input logic enable,
    input logic signed [31:0] total,
    input hxr::channel_t channel,
    input logic signed [7:0] residual,  // A cycle after its total.
    input logic [16:0] residual_scale,
    input logic signed [7:0] least,
    input logic signed [7:0] greatest,
    output logic signed [31:0] biased,  // After one cycle.
    output logic signed [7:0] result  // After four.
);
  logic [16:0] multiplier;
  logic [5:0] first_shift, shift;
  logic signed [31:0] offset;
  logic signed [33:0] addend;
  logic signed [49:0] product, scaled;
  logic signed [49-hxr::FRACTION_BITS:0] whole;
  assign whole = scaled[49:hxr::FRACTION_BITS];

  always_ff @(posedge clk) begin
    if (enable) begin
      biased <= total + $signed(channel.bias);
      multiplier <= channel.multiplier;
      first_shift <= channel.shift;
      offset <= channel.offset;

      product <= biased * $signed({1'b0, multiplier});
      addend <= 34'(offset) + residual * $signed({1'b0, residual_scale});
      shift <= first_shift;

      scaled <= (product >>> shift) + 50'(addend);

      result <= whole < 38'(least) ? least : whole > 38'(greatest) ? greatest : whole[7:0];
    end
  end

  logic unused;
  assign unused = &scaled[hxr::FRACTION_BITS-1:0];
endmodule
