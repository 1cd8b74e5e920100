// One engine, over either transport: its memory, its jobs, and recovery from their faults.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>

#include "fpga/driver/transport.hpp"

namespace hexrun::fpga {

/// The engine's cycle counters, in the layout that a STAMP command writes. Each wraps around.
struct Counters {
  uint32_t cycles = 0;
  uint32_t active_cycles = 0;
  uint32_t load_stalls = 0;
  uint32_t store_stalls = 0;
};

/// Offsets are in bytes. Weights fill the memory from its top, and a run works at its bottom.
class Driver {
 public:
  /// Checks that the engine is ours, and stops any job that a killed process left running.
  explicit Driver(std::unique_ptr<Transport> transport);

  /// Keeps the bytes on the device while the result, their offset, lives. With no room, it fails
  /// with HXR_ERROR_UNSUPPORTED.
  std::shared_ptr<const size_t> store(std::span<const int8_t> bytes);

  /// Hold this during all the calls below.
  [[nodiscard]] std::unique_lock<std::mutex> reserve();

  /// Calls `fill` on some of the run's memory, and then lets the engine see that.
  void write(size_t offset, size_t bytes, const std::function<void(int8_t*)>& fill);

  /// Returns some of the run's memory, once the CPU can see what the engine wrote there.
  const int8_t* read(size_t offset, size_t bytes);

  /// Runs the commands at an offset. `watch` is called now and then with the number of convs that
  /// are done, and may throw to stop the job. After any failure, the next job starts afresh.
  Counters run(size_t commands, const std::function<void(uint32_t)>& watch);

  /// Fails with HXR_ERROR_MEMORY unless a run can have so many bytes.
  void require_workspace(size_t bytes) const;

  /// Returns the cycles of all the jobs so far.
  uint64_t cycles() const { return cycles_; }

 private:
  bool is_busy();
  void stop();
  void await(const std::function<void(uint32_t)>& watch);
  std::string position();

  std::mutex mutex_;
  std::unique_ptr<Transport> transport_;
  size_t size_;
  std::map<size_t, size_t> stored_;  ///< The size of each block of weights, by its offset.
  uint64_t cycles_ = 0;
};

}  // namespace hexrun::fpga
