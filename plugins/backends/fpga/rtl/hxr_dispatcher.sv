// Fetches commands one at a time, checks them, and offers each to its unit when its wait is over.
module hxr_dispatcher (
    input logic clk,
    input logic clear,
    input logic [25:0] first_command,
    input logic [27:0] loads_done,
    input logic [27:0] convs_done,

    output logic fetch_valid,
    input logic fetch_ready,
    output logic [25:0] fetch_index,
    input logic beat_valid,
    input logic [63:0] beat,
    input logic beat_is_last,

    output logic load_valid,
    input logic load_ready,
    output hxr::load_t load,
    output logic conv_valid,
    input logic conv_ready,
    output logic conv_is_stamp,
    output hxr::conv_t conv,

    output logic accepted,
    output logic [3:0] fault,
    output logic all_done
);
  localparam integer LOAD_BITS = $bits(load), CONV_BITS = $bits(conv), STAMP_BITS = 28;
  localparam integer LOG_DEPTH = 5;

  typedef enum logic [2:0] {
    FETCH,
    RECEIVE,
    CHECK,
    QUEUE,
    ENDED
  } state_e;

  state_e state;
  logic [511:0] command;
  logic [27:0] loads_queued, convs_queued;

  hxr::header_t header, load_header, conv_header;
  hxr::load_t new_load;
  hxr::conv_t new_conv;
  assign header   = command[63:0];
  assign new_load = command[64+:LOAD_BITS];
  assign new_conv = command[64+:CONV_BITS];

  logic has_valid_fields;
  always_comb begin
    case (header.opcode)
      hxr::OP_LOAD:
      has_valid_fields = command[511:64+LOAD_BITS] == 0 && new_load.target != hxr::TARGET_DISPATCHER
          && new_load.lines != 0 && new_load.rows != 0 && new_load.planes != 0;
      hxr::OP_CONV:
      has_valid_fields = command[511:64+CONV_BITS] == 0 && new_conv.mode <= hxr::MODE_MAX
          && new_conv.rows != 0 && new_conv.columns != 0 && new_conv.taps_y != 0
          && new_conv.taps_x != 0 && new_conv.blocks != 0;
      hxr::OP_STAMP: has_valid_fields = command[511:64+STAMP_BITS] == 0;
      default: has_valid_fields = command[511:64] == 0;
    endcase
  end

  logic [LOG_DEPTH:0] loads_waiting, convs_waiting;
  logic push_load, push_conv;
  assign push_load = state == QUEUE && header.opcode == hxr::OP_LOAD && !loads_waiting[LOG_DEPTH];
  assign push_conv = state == QUEUE && header.opcode != hxr::OP_LOAD && !convs_waiting[LOG_DEPTH];
  assign accepted = push_load || push_conv;
  assign fetch_valid = state == FETCH;
  assign all_done = state == ENDED && fault == hxr::FAULT_NONE && loads_done == loads_queued
      && convs_done == convs_queued;

  always_ff @(posedge clk) begin
    case (state)
      FETCH: if (fetch_ready) state <= RECEIVE;
      RECEIVE:
      if (beat_valid) begin
        command <= {beat, command[511:64]};
        if (beat_is_last) state <= CHECK;
      end
      CHECK: begin
        state <= QUEUE;
        if (header.opcode < hxr::OP_LOAD || header.opcode > hxr::OP_END) begin
          state <= ENDED;
          fault <= hxr::FAULT_OPCODE;
        end else if (header.wait_loads > loads_queued || header.wait_convs > convs_queued) begin
          state <= ENDED;
          fault <= hxr::FAULT_WAIT;
        end else if (!has_valid_fields) begin
          state <= ENDED;
          fault <= hxr::FAULT_FIELD;
        end else if (header.opcode == hxr::OP_END) begin
          state <= ENDED;
        end
      end
      QUEUE:
      if (accepted) begin
        state <= FETCH;
        fetch_index <= fetch_index + 1;
        if (push_load) loads_queued <= loads_queued + 1;
        else convs_queued <= convs_queued + 1;
      end
      default: ;
    endcase
    if (clear) begin
      state <= FETCH;
      fault <= hxr::FAULT_NONE;
      fetch_index <= first_command;
      loads_queued <= 0;
      convs_queued <= 0;
    end
  end

  hxr_fifo #(
      .WIDTH(LOAD_BITS + 64),
      .LOG_DEPTH(LOG_DEPTH)
  ) loads (
      .clk,
      .clear,
      .push (push_load),
      .tail ({new_load, header}),
      .pop  (load_valid && load_ready),
      .head ({load, load_header}),
      .count(loads_waiting)
  );

  hxr_fifo #(
      .WIDTH(CONV_BITS + 64),
      .LOG_DEPTH(LOG_DEPTH)
  ) convs (
      .clk,
      .clear,
      .push (push_conv),
      .tail ({new_conv, header}),
      .pop  (conv_valid && conv_ready),
      .head ({conv, conv_header}),
      .count(convs_waiting)
  );

  assign conv_is_stamp = conv_header.opcode == hxr::OP_STAMP;
  assign load_valid = loads_waiting != 0 && loads_done >= load_header.wait_loads
      && convs_done >= load_header.wait_convs;
  assign conv_valid = convs_waiting != 0 && loads_done >= conv_header.wait_loads
      && convs_done >= conv_header.wait_convs;

  logic unused;
  assign unused = &load_header.opcode;
endmodule
