// An on-chip buffer that is written a 64-bit beat at a time, and read a wide word at a time.
module hxr_buffer #(
    parameter integer LOG_BANKS = 1,
    parameter integer LOG_WORDS = 10
) (
    input logic clk,
    input logic write,
    input logic [LOG_WORDS+LOG_BANKS-1:0] beat_address,
    input logic [63:0] beat,
    input logic read,
    input logic [LOG_WORDS-1:0] word_address,
    output logic [(64<<LOG_BANKS)-1:0] word  // A cycle later, and until the next read.
);
  for (genvar bank = 0; bank < 1 << LOG_BANKS; bank++) begin : g_bank
    // Commands keep a word's writes and reads apart, so no logic need order them.
    (* no_rw_check *) logic [63:0] beats[0:(1<<LOG_WORDS)-1];

    always_ff @(posedge clk) begin
      if (write && beat_address[LOG_BANKS-1:0] == bank) begin
        beats[beat_address[LOG_BANKS+:LOG_WORDS]] <= beat;
      end
      if (read) word[64*bank+:64] <= beats[word_address];
    end
  end
endmodule
