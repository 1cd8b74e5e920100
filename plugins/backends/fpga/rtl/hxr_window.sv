// The address generator: one step of a conv's five loops a cycle, with adders alone.
module hxr_window (
    input logic clk,
    input logic clear,
    input hxr::conv_t conv,
    input logic start,
    input logic may_end_pixel,  // A pixel's last step waits for this, so nothing later ever stalls.

    output logic running,
    output logic step,
    output logic [12:0] line,
    output logic [9:0] word,
    output logic is_padding,
    output logic starts_pixel,
    output logic ends_pixel
);
  // Each loop counts down, and remembers where its current turn began.
  logic [13:0] rows_left, columns_left, taps_y_left, taps_x_left;
  logic [9:0] blocks_left;
  logic [12:0] row_line, pixel_line, tap_row_line, tap_line;

  // These are negative above and left of the tile, which compares as large.
  logic [15:0] window_y, window_x, y, x;
  assign is_padding = y >= {2'b0, conv.height} || x >= {2'b0, conv.width};

  logic ends_tap, ends_tap_row, ends_row;
  assign ends_tap = blocks_left == 1;
  assign ends_tap_row = ends_tap && taps_x_left == 1;
  assign ends_pixel = ends_tap_row && taps_y_left == 1;
  assign ends_row = ends_pixel && columns_left == 1;
  assign step = running && (!ends_pixel || may_end_pixel);

  logic [12:0] next_line;
  logic [15:0] next_y, next_x;
  always_comb begin
    next_y = y;
    next_x = x;
    if (start) begin
      next_line = conv.origin;
      next_y = -{2'b0, conv.top};
      next_x = -{2'b0, conv.left};
    end else if (ends_row) begin
      next_line = row_line + conv.row_step;
      next_y = window_y + {2'b0, conv.stride_y};
      next_x = -{2'b0, conv.left};
    end else if (ends_pixel) begin
      next_line = pixel_line + conv.stride_x[12:0];
      next_y = window_y;
      next_x = window_x + {2'b0, conv.stride_x};
    end else if (ends_tap_row) begin
      next_line = tap_row_line + conv.tap_row_step;
      next_y = y + {2'b0, conv.dilation_y};
      next_x = window_x;
    end else if (ends_tap) begin
      next_line = tap_line + conv.dilation_x[12:0];
      next_x = x + {2'b0, conv.dilation_x};
    end else begin
      next_line = line + conv.block_step;
    end
  end

  always_ff @(posedge clk) begin
    if (start || step) begin
      line <= next_line;
      y <= next_y;
      x <= next_x;
      starts_pixel <= start || ends_pixel;
      word <= (start || ends_pixel ? conv.channels : word) + 1;
      blocks_left <= start || ends_tap ? conv.blocks : blocks_left - 1;
      if (start || ends_tap) begin
        tap_line <= next_line;
        taps_x_left <= start || ends_tap_row ? conv.taps_x : taps_x_left - 1;
      end
      if (start || ends_tap_row) begin
        tap_row_line <= next_line;
        taps_y_left  <= start || ends_pixel ? conv.taps_y : taps_y_left - 1;
      end
      if (start || ends_pixel) begin
        pixel_line <= next_line;
        window_y <= next_y;
        window_x <= next_x;
        columns_left <= start || ends_row ? conv.columns : columns_left - 1;
      end
      if (start || ends_row) begin
        row_line  <= next_line;
        rows_left <= start ? conv.rows : rows_left - 1;
        running   <= start || rows_left != 1;
      end
    end
    if (clear) running <= 0;
  end

  logic unused;
  assign unused = &conv;
endmodule
