// The simulated DRAM: an AXI4 slave with a latency and a bandwidth, which checks the protocol.
//
// A read sees the memory when its address is taken, and a write lands only with its response. So a
// command that does not wait for its data gets stale ones.
#pragma once

#include <array>
#include <deque>
#include <optional>
#include <random>
#include <span>

class Vengine;

namespace hexrun::fpga {

class SimulatedMemory {
 public:
  struct Settings {
    int bytes_per_cycle = 6;  ///< Reads and writes share this bandwidth.
    uint32_t stall_seed = 0;  ///< If not 0, every channel stalls at random.
  };

  /// The faults that a test can inject.
  struct Faults {
    bool is_frozen = false;
    std::optional<size_t> bad_offset;  ///< A burst that touches it gets an error response.
  };

  SimulatedMemory(std::span<int8_t> bytes, uint32_t base, Settings settings);

  /// Sets the engine's inputs for a rising edge, and takes what is handed over at it. The engine's
  /// outputs all come from registers.
  void serve(Vengine& pins);

  Faults faults;

 private:
  static constexpr size_t kLongestBurst = 16;

  struct Burst {
    size_t offset = 0;
    size_t length = 0;
    size_t beats_moved = 0;
    uint64_t due = 0;
    bool is_bad = false;
    std::array<uint64_t, kLongestBurst> beats{};
  };

  /// What a channel offered and had refused, and so must offer again.
  using Offer = std::optional<std::pair<uint64_t, uint32_t>>;

  enum Channel : uint8_t { kReadAddress, kReadData, kWriteAddress, kWriteData, kResponse, kCount };

  bool is_open(Channel channel);
  void check_offer(Channel channel, bool is_valid, bool is_ready, Offer offer);
  Burst burst_at(uint32_t address, size_t length, bool is_of_beats);
  void serve_addresses(Vengine& pins);
  void serve_read_data(Vengine& pins);
  void serve_write_data(Vengine& pins);
  void serve_response(Vengine& pins);

  std::span<int8_t> bytes_;
  uint32_t base_;
  Settings settings_;
  std::minstd_rand random_;
  std::array<uint32_t, kCount> stall_eighths_{};
  std::array<Offer, kCount> refused_;
  uint64_t cycle_ = 0;
  int credit_ = 0;  ///< Bytes that may move now.
  bool writes_go_first_ = false;
  std::deque<Burst> reads_;
  std::deque<Burst> filling_;
  std::deque<Burst> filled_;
};

}  // namespace hexrun::fpga
