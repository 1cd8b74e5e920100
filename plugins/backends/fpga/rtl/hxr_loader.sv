// Cuts a load into bursts. None crosses a multiple of 8 lines, so none is longer than the 16 beats
// that a Zynq-7000's port takes, or crosses 4 KiB.
module hxr_loader (
    input logic clk,
    input logic clear,

    input logic load_valid,
    output logic load_ready,
    input hxr::load_t next_load,

    output logic burst_valid,
    input logic burst_ready,
    output logic [27:0] source,
    output logic [3:0] lines,
    output logic [1:0] target,
    output logic [13:0] destination,
    output logic ends_load
);
  hxr::load_t load;
  logic [27:0] row_start, plane_start;
  logic [14:0] lines_left, rows_left, planes_left;

  logic [3:0] room;
  logic ends_row;
  assign room = 4'd8 - {1'b0, source[2:0]};
  assign ends_row = lines_left <= {11'b0, room};
  assign lines = ends_row ? lines_left[3:0] : room;
  assign ends_load = ends_row && rows_left == 1 && planes_left == 1;
  assign target = load.target;
  assign load_ready = !burst_valid;

  always_ff @(posedge clk) begin
    if (load_valid && load_ready) begin
      burst_valid <= 1;
      load <= next_load;
      source <= next_load.source;
      row_start <= next_load.source;
      plane_start <= next_load.source;
      destination <= next_load.destination;
      lines_left <= next_load.lines;
      rows_left <= next_load.rows;
      planes_left <= next_load.planes;
    end else if (burst_valid && burst_ready) begin
      burst_valid <= !ends_load;
      destination <= destination + {10'b0, lines};
      if (!ends_row) begin
        source <= source + {24'b0, lines};
        lines_left <= lines_left - {11'b0, lines};
      end else if (rows_left != 1) begin
        source <= row_start + load.row_stride;
        row_start <= row_start + load.row_stride;
        lines_left <= load.lines;
        rows_left <= rows_left - 1;
      end else begin
        source <= plane_start + load.plane_stride;
        row_start <= plane_start + load.plane_stride;
        plane_start <= plane_start + load.plane_stride;
        lines_left <= load.lines;
        rows_left <= load.rows;
        planes_left <= planes_left - 1;
      end
    end
    if (clear) burst_valid <= 0;
  end

  logic unused;
  assign unused = &{load.source, load.destination, load.planes};
endmodule
