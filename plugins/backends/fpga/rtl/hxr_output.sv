// The output stage: four requantisers take a pixel's totals, a quarter at a time, and the results
// become beats with addresses. A pixel takes 4 cycles, or 8 if it is raw.
module hxr_output (
    input logic clk,
    input logic clear,
    input hxr::conv_t conv,
    input logic start,
    input logic [2047:0] channel_word,  // At the start.
    input logic has_totals,
    input logic [16*32-1:0] totals,

    output logic read_residuals,
    output logic [10:0] residual_line,
    input logic [127:0] residuals,

    output logic beat_valid,
    output logic [63:0] beat,
    output logic [28:0] beat_address,
    output logic beat_ends_run,
    output logic beat_ends_conv
);
  // Stage 0 is the requantisers' input.
  logic [2:0] later_phase, phase;
  logic [1:0] quarter, last_quarter;
  logic [4:1] stages, odd_phases;
  logic is_fed;
  assign phase = has_totals ? 0 : later_phase;
  assign is_fed = has_totals || later_phase != 0;
  assign quarter = conv.raw ? phase[2:1] : phase[1:0];
  assign read_residuals = has_totals;

  always_ff @(posedge clk) begin
    if (is_fed) later_phase <= phase == (conv.raw ? 7 : 3) ? 0 : phase + 1;
    stages <= {stages[3:1], is_fed};
    odd_phases <= {odd_phases[3:1], phase[0]};
    last_quarter <= quarter;
    if (has_totals) residual_line <= residual_line + 1;
    if (start) residual_line <= conv.residuals;
    if (clear || start) begin
      later_phase <= 0;
      stages <= 0;
    end
  end

  logic [127:0] biased;
  logic [31:0] results, earlier_results;

  for (genvar lane = 0; lane < 4; lane++) begin : g_lane
    hxr::channel_t channel;
    localparam integer BITS = $bits(channel);
    logic [BITS-1:0] first, second, third, fourth;
    always_ff @(posedge clk) begin
      if (start) begin
        first  <= channel_word[128*lane+:BITS];
        second <= channel_word[128*(lane+4)+:BITS];
        third  <= channel_word[128*(lane+8)+:BITS];
        fourth <= channel_word[128*(lane+12)+:BITS];
      end
    end
    assign channel = quarter[1] ? (quarter[0] ? fourth : third) : (quarter[0] ? second : first);

    hxr_requantizer requantizer (
        .clk,
        .enable(is_fed || stages[3:1] != 0),
        .total(totals[{quarter, 2'(lane), 5'b0}+:32]),
        .channel,
        .residual(residuals[{last_quarter, 2'(lane), 3'b0}+:8]),
        .residual_scale(conv.residual_scale),
        .least(conv.least),
        .greatest(conv.greatest),
        .biased(biased[32*lane+:32]),
        .result(results[8*lane+:8])
    );
  end

  logic [27:0] row_start, pixel_start;
  logic [13:0] rows_left, columns_left;
  logic [2:0] beats_sent;
  logic ends_pixel, ends_row;
  logic [27:0] next_pixel;
  assign beat_valid = conv.raw ? stages[1] : stages[4] && odd_phases[4];
  assign beat = conv.raw ? biased[64*odd_phases[1]+:64] : {results, earlier_results};
  assign beat_address = {pixel_start, 1'b0} + {26'b0, beats_sent};
  assign ends_pixel = beats_sent == (conv.raw ? 7 : 1);
  assign ends_row = columns_left == 1;
  assign next_pixel = ends_row ? row_start + conv.row_stride : pixel_start + 28'(conv.pixel_stride);
  assign beat_ends_run = ends_pixel && next_pixel != pixel_start + (conv.raw ? 4 : 1);
  assign beat_ends_conv = ends_pixel && ends_row && rows_left == 1;

  always_ff @(posedge clk) begin
    earlier_results <= results;
    if (beat_valid) beats_sent <= ends_pixel ? 0 : beats_sent + 1;
    if (beat_valid && ends_pixel) begin
      pixel_start  <= next_pixel;
      columns_left <= ends_row ? conv.columns : columns_left - 1;
      if (ends_row) begin
        row_start <= next_pixel;
        rows_left <= rows_left - 1;
      end
    end
    if (start) begin
      row_start <= conv.destination;
      pixel_start <= conv.destination;
      rows_left <= conv.rows;
      columns_left <= conv.columns;
      beats_sent <= 0;
    end
  end

  logic unused;
  assign unused = &{conv, channel_word};
endmodule
