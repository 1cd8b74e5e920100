// All that planning knows of a device. Each API fills this in, and a test can make one up.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace hexrun::gpu {

/// Every binding starts at a multiple of this many bytes. It is the most that Vulkan may demand,
/// and more than the OpenCL shaders need.
inline constexpr size_t kAlignment = 256;

constexpr size_t aligned(size_t bytes) {
  return (bytes + kAlignment - 1) / kAlignment * kAlignment;
}

struct Limits {
  size_t max_allocation_bytes = 0;          ///< The size of the largest buffer.
  size_t max_binding_bytes = 0;             ///< The size of the largest tensor that a shader binds.
  std::array<int64_t, 2> max_workgroups{};  ///< The largest grid of a dispatch, along x and y.

  /// How many loop iterations one thread may run in all. Only a software driver limits that.
  int64_t max_loop_iterations = INT64_MAX;

  /// An estimate of how many workgroups the device runs at once, by which tiles and splits are
  /// chosen. The device option `busy_groups` overrides it.
  int64_t resident_workgroups = 0;
};

}  // namespace hexrun::gpu
