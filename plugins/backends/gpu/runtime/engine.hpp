// All that the GPU backend needs of an API. Vulkan and OpenCL each implement it.
#pragma once

#include <atomic>
#include <functional>
#include <mutex>

#include "gpu/plan/params.hpp"
#include "gpu/runtime/shader_code.hpp"
#include "hexrun/sdk/backend.hpp"

namespace hexrun::gpu {

/// Of every binding. It is the most that Vulkan may demand, and more than OpenCL's kernels need.
inline constexpr size_t kAlignment = 256;

constexpr size_t aligned(size_t bytes) {
  return (bytes + kAlignment - 1) / kAlignment * kAlignment;
}

struct Limits {
  size_t allocation_bytes;
  size_t binding_bytes;
  std::array<int64_t, 2> groups;  ///< Of a dispatch, along x and y.

  /// How often one thread may go round its loops. Mesa's software driver silently stops at 65,535.
  int64_t loop_turns = INT64_MAX;

  int64_t busy_groups;  ///< About how many workgroups run at once.
};

enum class Memory : uint8_t { kDevice, kStaging };

/// It must not outlive its engine.
class Buffer {
 public:
  virtual ~Buffer() = default;

  size_t bytes = 0;
  std::byte* host = nullptr;  ///< Where staging memory is mapped.
};

struct Region {
  const Buffer* buffer = nullptr;
  size_t offset = 0;
  size_t bytes = 0;
};

/// Of `from.bytes`, which is not 0. At most one side is staging memory.
struct Copy {
  Region from;
  Region to;
};

class Pipeline {
 public:
  virtual ~Pipeline() = default;
};

struct Dispatch {
  const Pipeline* pipeline;
  std::array<Region, 2 + SLOTS> bindings;  ///< The task, the result, and the inputs.
  std::array<uint32_t, 2> groups;
};

/// Dispatches that run in order, as often as wanted, for one thread at a time.
class Recording {
 public:
  virtual ~Recording() = default;

  /// Submits it between two sets of copies, and waits. If it is timed, returns the device's own
  /// nanoseconds for the first set, for each dispatch, and for the second set.
  virtual std::vector<uint64_t> run(std::span<const Copy> before, std::span<const Copy> after) = 0;
};

/// One open device, which all the process's sessions share. Any thread may use it.
class Engine {
 public:
  /// The device's engine, which `open` makes if there is none or if it has been lost.
  static std::shared_ptr<Engine> shared(const std::string& device,
                                        const std::function<std::shared_ptr<Engine>()>& open);

  virtual ~Engine() = default;

  const Limits& limits() const { return limits_; }

  /// Throws HXR_ERROR_MEMORY if the device has no room.
  std::unique_ptr<Buffer> allocate(size_t bytes, Memory memory);

  /// Compiled once, or taken from the cache.
  const Pipeline& pipeline(const std::string& kernel, const sdk::Cache& cache);

  /// The buffers must exist whenever it runs.
  virtual std::unique_ptr<Recording> record(std::span<const Dispatch> dispatches, bool timed) = 0;

  void copy(const Copy& one) { record({}, false)->run({&one, 1}, {}); }

 protected:
  virtual std::unique_ptr<Buffer> new_buffer(size_t bytes, Memory memory) = 0;

  /// `binary` is what the cache has, if anything. It is replaced by what the cache should have.
  virtual std::unique_ptr<Pipeline> new_pipeline(std::string_view code, std::string& binary) = 0;

  /// For the destructor of an engine, while its device is still open.
  void release_pipelines() { pipelines_.clear(); }

  Limits limits_{};
  std::span<const KernelCode> kernels_;
  std::string identity_;  ///< Of the device and its driver, for the cache.
  std::atomic<bool> is_lost_ = false;

 private:
  std::mutex mutex_;
  std::map<std::string, std::unique_ptr<Pipeline>> pipelines_;
};

}  // namespace hexrun::gpu
