// All that the driver needs of a board, or of the simulator.
#pragma once

#include <cstddef>
#include <span>

#include "interface.hpp"

namespace hexrun::fpga {

class Transport {
 public:
  virtual ~Transport() = default;

  virtual uint32_t read(hxr::Register address) = 0;
  virtual void write(hxr::Register address, uint32_t value) = 0;

  /// The memory that the engine can reach, as the CPU sees it. Neither side sees the other's writes
  /// before a sync, which may be widened to multiples of 64 bytes.
  virtual std::span<int8_t> memory() = 0;
  virtual uint64_t bus_address() const = 0;
  virtual void sync_to_device(size_t offset, size_t bytes) = 0;
  virtual void sync_to_cpu(size_t offset, size_t bytes) = 0;

  /// Returns at the interrupt, or after a slice of time in which the engine has 20,000 cycles or
  /// more.
  virtual void wait() = 0;
};

}  // namespace hexrun::fpga
