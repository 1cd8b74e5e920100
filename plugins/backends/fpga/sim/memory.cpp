#include "fpga/sim/memory.hpp"

#include <algorithm>
#include <cstring>

#include "Vengine.h"
#include "hexrun/error.hpp"

namespace hexrun::fpga {
namespace {

constexpr int kBeatBytes = 8;
constexpr uint64_t kLatency = 30;
constexpr uint64_t kCyclesOfAMood = 512;
constexpr uint8_t kSlaveError = 2;

void check(bool holds, const char* rule) {
  if (!holds) {
    fail(HXR_ERROR_INTERNAL, "the engine broke a rule of its bus: ", rule);
  }
}

}  // namespace

SimulatedMemory::SimulatedMemory(std::span<int8_t> bytes, uint32_t base, Settings settings)
    : bytes_(bytes), base_(base), settings_(settings), random_(settings.stall_seed) {}

bool SimulatedMemory::is_open(Channel channel) {
  const uint32_t eighths = stall_eighths_[channel];
  return !faults.is_frozen && (eighths == 0 || random_() / 256 % 8 >= eighths);
}

void SimulatedMemory::check_offer(Channel channel, bool is_valid, bool is_ready, Offer offer) {
  check(!refused_[channel] || (is_valid && offer == refused_[channel]),
        "an offer stands until it is taken");
  refused_[channel] = is_valid && !is_ready ? offer : std::nullopt;
}

SimulatedMemory::Burst SimulatedMemory::burst_at(uint32_t address, size_t length,
                                                 bool is_of_beats) {
  const size_t offset = address - base_;
  const size_t end = offset + length * kBeatBytes;
  check(is_of_beats && address % kBeatBytes == 0, "a burst is of whole, consecutive beats");
  check(length <= kLongestBurst, "a burst has at most 16 beats");
  check(address % 4096 + length * kBeatBytes <= 4096, "no burst crosses 4 KiB");
  check(end <= bytes_.size(), "no burst leaves its memory");
  return {.offset = offset,
          .length = length,
          .due = cycle_ + kLatency,
          .is_bad = faults.bad_offset >= offset && faults.bad_offset < end};
}

void SimulatedMemory::serve_addresses(Vengine& pins) {
  pins.m_axi_arready = is_open(kReadAddress);
  check_offer(kReadAddress, pins.m_axi_arvalid, pins.m_axi_arready,
              {{pins.m_axi_araddr, pins.m_axi_arlen}});
  if (pins.m_axi_arvalid && pins.m_axi_arready) {
    Burst& burst = reads_.emplace_back(burst_at(pins.m_axi_araddr, pins.m_axi_arlen + 1,
                                                pins.m_axi_arsize == 3 && pins.m_axi_arburst == 1));
    std::memcpy(burst.beats.data(), &bytes_[burst.offset], burst.length * kBeatBytes);
  }
  pins.m_axi_awready = is_open(kWriteAddress);
  check_offer(kWriteAddress, pins.m_axi_awvalid, pins.m_axi_awready,
              {{pins.m_axi_awaddr, pins.m_axi_awlen}});
  if (pins.m_axi_awvalid && pins.m_axi_awready) {
    filling_.push_back(burst_at(pins.m_axi_awaddr, pins.m_axi_awlen + 1,
                                pins.m_axi_awsize == 3 && pins.m_axi_awburst == 1));
  }
}

void SimulatedMemory::serve_read_data(Vengine& pins) {
  pins.m_axi_rvalid = !reads_.empty() && reads_.front().due <= cycle_ && credit_ >= kBeatBytes &&
                      is_open(kReadData);
  if (!pins.m_axi_rvalid) {
    return;
  }
  check(pins.m_axi_rready, "a master always takes read data");
  credit_ -= kBeatBytes;
  writes_go_first_ = true;
  Burst& burst = reads_.front();
  pins.m_axi_rdata = burst.beats[burst.beats_moved++];
  pins.m_axi_rresp = burst.is_bad ? kSlaveError : 0;
  pins.m_axi_rlast = burst.beats_moved == burst.length;
  if (pins.m_axi_rlast) {
    reads_.pop_front();
  }
}

void SimulatedMemory::serve_write_data(Vengine& pins) {
  pins.m_axi_wready = !filling_.empty() && credit_ >= kBeatBytes && is_open(kWriteData);
  check_offer(kWriteData, pins.m_axi_wvalid, pins.m_axi_wready,
              {{pins.m_axi_wdata, pins.m_axi_wlast}});
  if (!pins.m_axi_wvalid || !pins.m_axi_wready) {
    return;
  }
  credit_ -= kBeatBytes;
  writes_go_first_ = false;
  Burst& burst = filling_.front();
  burst.beats[burst.beats_moved++] = pins.m_axi_wdata;
  check(pins.m_axi_wstrb == 0xff, "a master writes whole beats");
  check((pins.m_axi_wlast != 0) == (burst.beats_moved == burst.length), "WLAST ends a burst");
  if (pins.m_axi_wlast) {
    burst.due = cycle_ + kLatency;
    filled_.push_back(burst);
    filling_.pop_front();
  }
}

void SimulatedMemory::serve_response(Vengine& pins) {
  pins.m_axi_bvalid = !filled_.empty() && filled_.front().due <= cycle_ && is_open(kResponse);
  if (!pins.m_axi_bvalid) {
    return;
  }
  check(pins.m_axi_bready, "a master always takes write responses");
  const Burst& burst = filled_.front();
  pins.m_axi_bresp = burst.is_bad ? kSlaveError : 0;
  if (!burst.is_bad) {
    std::memcpy(&bytes_[burst.offset], burst.beats.data(), burst.length * kBeatBytes);
  }
  filled_.pop_front();
}

void SimulatedMemory::serve(Vengine& pins) {
  if (cycle_++ % kCyclesOfAMood == 0 && settings_.stall_seed != 0) {
    std::ranges::generate(stall_eighths_, [&] { return random_() / 256 % 8; });
  }
  credit_ = std::min(credit_ + settings_.bytes_per_cycle, 2 * kBeatBytes);
  serve_addresses(pins);
  if (writes_go_first_) {
    serve_write_data(pins);
    serve_read_data(pins);
  } else {
    serve_read_data(pins);
    serve_write_data(pins);
  }
  serve_response(pins);
}

}  // namespace hexrun::fpga
