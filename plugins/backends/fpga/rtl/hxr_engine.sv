// Hexrun's int8 engine. The pins are named so that Vivado infers the two AXI interfaces.
//
//   registers -> dispatcher -> loader -> reader -> buffers -> array -> output stage -> writer
module hxr_engine (
    input  logic aclk,
    input  logic aresetn,  // Low for two cycles or more.
    output logic irq,

    input logic [11:0] s_axi_awaddr,
    input logic s_axi_awvalid,
    output logic s_axi_awready,
    input logic [31:0] s_axi_wdata,
    input logic [3:0] s_axi_wstrb,
    input logic s_axi_wvalid,
    output logic s_axi_wready,
    output logic [1:0] s_axi_bresp,
    output logic s_axi_bvalid,
    input logic s_axi_bready,
    input logic [11:0] s_axi_araddr,
    input logic s_axi_arvalid,
    output logic s_axi_arready,
    output logic [31:0] s_axi_rdata,
    output logic [1:0] s_axi_rresp,
    output logic s_axi_rvalid,
    input logic s_axi_rready,

    output logic [31:0] m_axi_awaddr,
    output logic [7:0] m_axi_awlen,
    output logic [2:0] m_axi_awsize,
    output logic [1:0] m_axi_awburst,
    output logic [3:0] m_axi_awcache,
    output logic [2:0] m_axi_awprot,
    output logic m_axi_awvalid,
    input logic m_axi_awready,
    output logic [63:0] m_axi_wdata,
    output logic [7:0] m_axi_wstrb,
    output logic m_axi_wlast,
    output logic m_axi_wvalid,
    input logic m_axi_wready,
    input logic [1:0] m_axi_bresp,
    input logic m_axi_bvalid,
    output logic m_axi_bready,
    output logic [31:0] m_axi_araddr,
    output logic [7:0] m_axi_arlen,
    output logic [2:0] m_axi_arsize,
    output logic [1:0] m_axi_arburst,
    output logic [3:0] m_axi_arcache,
    output logic [2:0] m_axi_arprot,
    output logic m_axi_arvalid,
    input logic m_axi_arready,
    input logic [63:0] m_axi_rdata,
    input logic [1:0] m_axi_rresp,
    input logic m_axi_rlast,
    input logic m_axi_rvalid,
    output logic m_axi_rready
);
  // Not bufferable: a write's response must come from where a later read will look.
  localparam logic [3:0] MODIFIABLE = 4'b0010;
  localparam logic [2:0] EIGHT_BYTES = 3'd3, NON_SECURE_DATA = 3'b010;
  localparam logic [1:0] INCREMENTING = 2'b01;

  assign {m_axi_awsize, m_axi_arsize} = {2{EIGHT_BYTES}};
  assign {m_axi_awburst, m_axi_arburst} = {2{INCREMENTING}};
  assign {m_axi_awcache, m_axi_arcache} = {2{MODIFIABLE}};
  assign {m_axi_awprot, m_axi_arprot} = {2{NON_SECURE_DATA}};
  assign m_axi_wstrb = 8'hff;
  assign m_axi_bready = 1;
  assign m_axi_rready = 1;
  assign s_axi_rresp = 0;

  logic clk, busy, clear, halted;
  assign clk   = aclk;
  assign clear = !busy;

  logic [19:0] base_page;
  logic [25:0] first_command;
  logic [27:0] memory_lines, loads_done, convs_done;
  logic [127:0] counters;
  logic [3:0] command_fault, read_fault, write_fault;
  logic command_accepted, load_done, conv_done, all_done, reader_idle, writer_idle;
  logic active, load_stall, store_stall;
  hxr_registers registers (
      .clk,
      .reset(!aresetn),
      .awaddr(s_axi_awaddr),
      .awvalid(s_axi_awvalid),
      .awready(s_axi_awready),
      .wdata(s_axi_wdata),
      .wstrb(s_axi_wstrb),
      .wvalid(s_axi_wvalid),
      .wready(s_axi_wready),
      .bresp(s_axi_bresp),
      .bvalid(s_axi_bvalid),
      .bready(s_axi_bready),
      .araddr(s_axi_araddr),
      .arvalid(s_axi_arvalid),
      .arready(s_axi_arready),
      .rdata(s_axi_rdata),
      .rvalid(s_axi_rvalid),
      .rready(s_axi_rready),
      .new_fault(read_fault != 0 ? read_fault : write_fault != 0 ? write_fault : command_fault),
      .bus_idle(reader_idle && writer_idle),
      .*
  );

  logic fetch_valid, fetch_ready, load_valid, load_ready, conv_valid, conv_ready, conv_is_stamp;
  logic [25:0] fetch_index;
  hxr::load_t load;
  hxr::conv_t conv;
  logic read_valid, read_is_last;
  logic [1:0] read_target;
  logic [14:0] read_address;
  logic [63:0] read_beat;
  hxr_dispatcher dispatcher (
      .beat_valid(read_valid && read_target == hxr::TARGET_DISPATCHER),
      .beat(read_beat),
      .beat_is_last(read_is_last),
      .accepted(command_accepted),
      .fault(command_fault),
      .*
  );

  logic burst_valid, burst_ready, burst_ends_load;
  logic [27:0] burst_source;
  logic [3:0] burst_lines;
  logic [1:0] burst_target;
  logic [13:0] burst_destination;
  hxr_loader loader (
      .next_load(load),
      .source(burst_source),
      .lines(burst_lines),
      .target(burst_target),
      .destination(burst_destination),
      .ends_load(burst_ends_load),
      .*
  );

  hxr_reader reader (
      .araddr(m_axi_araddr),
      .arlen(m_axi_arlen),
      .arvalid(m_axi_arvalid),
      .arready(m_axi_arready),
      .rdata(m_axi_rdata),
      .rresp(m_axi_rresp),
      .rlast(m_axi_rlast),
      .rvalid(m_axi_rvalid),
      .beat_valid(read_valid),
      .beat(read_beat),
      .beat_target(read_target),
      .beat_address(read_address),
      .beat_is_last(read_is_last),
      .fault(read_fault),
      .idle(reader_idle),
      .*
  );

  logic has_room, beat_valid, beat_ends_run, beat_ends_conv;
  logic [63:0] beat;
  logic [28:0] beat_address;
  hxr_convolver convolver (
      .is_stamp(conv_is_stamp),
      .next_conv(conv),
      .fill(read_valid),
      .fill_target(read_target),
      .fill_address(read_address),
      .fill_beat(read_beat),
      .*
  );

  hxr_writer writer (
      .awaddr(m_axi_awaddr),
      .awlen(m_axi_awlen),
      .awvalid(m_axi_awvalid),
      .awready(m_axi_awready),
      .wdata(m_axi_wdata),
      .wlast(m_axi_wlast),
      .wvalid(m_axi_wvalid),
      .wready(m_axi_wready),
      .bresp(m_axi_bresp),
      .bvalid(m_axi_bvalid),
      .fault(write_fault),
      .idle(writer_idle),
      .*
  );
endmodule
