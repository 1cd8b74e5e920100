// The AXI4-Lite registers. They start a job, keep its first fault and its counters, and end it.
module hxr_registers (
    input logic clk,
    input logic reset,

    input logic [11:0] awaddr,
    input logic awvalid,
    output logic awready,
    input logic [31:0] wdata,
    input logic [3:0] wstrb,
    input logic wvalid,
    output logic wready,
    output logic [1:0] bresp,
    output logic bvalid,
    input logic bready,
    input logic [11:0] araddr,
    input logic arvalid,
    output logic arready,
    output logic [31:0] rdata,
    output logic rvalid,
    input logic rready,
    output logic irq,

    output logic busy,  // While it is low, every other unit is held in reset.
    output logic halted,  // After a fault, no burst may start.
    output logic [19:0] base_page,
    output logic [27:0] memory_lines,
    output logic [25:0] first_command,
    output logic [27:0] loads_done,
    output logic [27:0] convs_done,
    output logic [127:0] counters,

    input logic [3:0] new_fault,
    input logic command_accepted,
    input logic load_done,
    input logic conv_done,
    input logic all_done,
    input logic bus_idle,
    input logic active,
    input logic load_stall,
    input logic store_stall
);
  localparam logic [1:0] OKAY = 2'b00, SLAVE_ERROR = 2'b10;

  logic done, failed, irq_enable;
  logic [3:0] fault;
  logic [31:0] accepted, cycles, active_cycles, load_stalls, store_stalls;

  // A write's address and data may come in either order. Only whole words are written.
  logic has_address, has_data, is_whole, write;
  logic [11:0] address;
  logic [31:0] data;
  assign awready = !has_address;
  assign wready = !has_data;
  assign write = has_address && has_data && !bvalid && is_whole;

  always_ff @(posedge clk) begin
    if (awvalid && awready) begin
      has_address <= 1;
      address <= awaddr;
    end
    if (wvalid && wready) begin
      has_data <= 1;
      data <= wdata;
      is_whole <= &wstrb;
    end
    if (bvalid && bready) bvalid <= 0;
    if (has_address && has_data && !bvalid) begin
      has_address <= 0;
      has_data <= 0;
      bvalid <= 1;
      bresp <= is_whole ? OKAY : SLAVE_ERROR;
    end
    if (reset) begin
      has_address <= 0;
      has_data <= 0;
      bvalid <= 0;
    end
  end

  assign arready = !rvalid;

  always_ff @(posedge clk) begin
    if (rvalid && rready) rvalid <= 0;
    if (arvalid && arready) begin
      rvalid <= 1;
      case (araddr)
        hxr::REG_ID: rdata <= hxr::MAGIC;
        hxr::REG_VERSION: rdata <= hxr::VERSION;
        hxr::REG_STATUS: rdata <= {29'b0, failed, done, busy};
        hxr::REG_IRQ_ENABLE: rdata <= {31'b0, irq_enable};
        hxr::REG_MEM_BASE: rdata <= {base_page, 12'b0};
        hxr::REG_MEM_SIZE: rdata <= {memory_lines, 4'b0};
        hxr::REG_COMMANDS: rdata <= {first_command, 6'b0};
        hxr::REG_FAULT: rdata <= {28'b0, fault};
        hxr::REG_ACCEPTED: rdata <= accepted;
        hxr::REG_LOADS_DONE: rdata <= {4'b0, loads_done};
        hxr::REG_CONVS_DONE: rdata <= {4'b0, convs_done};
        hxr::REG_CYCLES: rdata <= cycles;
        hxr::REG_ACTIVE_CYCLES: rdata <= active_cycles;
        hxr::REG_LOAD_STALLS: rdata <= load_stalls;
        hxr::REG_STORE_STALLS: rdata <= store_stalls;
        default: rdata <= 0;
      endcase
    end
    if (reset) rvalid <= 0;
  end

  logic start, abort;
  assign start = write && address == hxr::REG_CONTROL && data[1:0] == hxr::CONTROL_START && !busy;
  assign abort = write && address == hxr::REG_CONTROL && (data[1:0] & hxr::CONTROL_ABORT) != 0;
  assign halted = fault != hxr::FAULT_NONE;
  assign irq = irq_enable && (done || failed);

  always_ff @(posedge clk) begin
    if (write) begin
      if (address == hxr::REG_IRQ_ENABLE) irq_enable <= data[0];
      if (address == hxr::REG_STATUS && (data[2:0] & hxr::STATUS_DONE) != 0) done <= 0;
      if (address == hxr::REG_STATUS && (data[2:0] & hxr::STATUS_FAILED) != 0) failed <= 0;
      if (address == hxr::REG_MEM_BASE && !busy) base_page <= data[31:12];
      if (address == hxr::REG_MEM_SIZE && !busy) memory_lines <= data[31:4];
      if (address == hxr::REG_COMMANDS && !busy) first_command <= data[31:6];
    end
    if (busy && bus_idle && (halted || all_done)) begin
      busy   <= 0;
      done   <= !halted;
      failed <= halted;
    end else if (busy && !halted) begin
      fault <= abort ? hxr::FAULT_ABORTED : new_fault;
    end
    if (start || reset) begin
      busy   <= !reset;
      done   <= 0;
      failed <= 0;
      fault  <= hxr::FAULT_NONE;
    end
    if (reset) begin
      irq_enable   <= 0;
      memory_lines <= 0;
    end
  end

  assign counters = {store_stalls, load_stalls, active_cycles, cycles};

  always_ff @(posedge clk) begin
    if (busy && !halted) begin
      cycles <= cycles + 1;
      if (active) active_cycles <= active_cycles + 1;
      if (load_stall) load_stalls <= load_stalls + 1;
      if (store_stall) store_stalls <= store_stalls + 1;
      if (command_accepted) accepted <= accepted + 1;
      if (load_done) loads_done <= loads_done + 1;
      if (conv_done) convs_done <= convs_done + 1;
    end
    if (start || reset) begin
      cycles <= 0;
      active_cycles <= 0;
      load_stalls <= 0;
      store_stalls <= 0;
      accepted <= 0;
      loads_done <= 0;
      convs_done <= 0;
    end
  end

  logic unused;
  assign unused = data[3];
endmodule
