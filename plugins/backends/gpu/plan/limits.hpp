// All that planning knows of a device. Each API fills this in, and a test can make one up.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace hexrun::gpu {

/// Every binding starts at a multiple of this many bytes. It is the most that Vulkan may demand,
/// and more than the OpenCL shaders need.
inline constexpr size_t kAlignment = 256;

constexpr size_t aligned(size_t bytes) {
  return (bytes + kAlignment - 1) / kAlignment * kAlignment;
}

/// GPUs that are alike enough to share a table of tiles. Software drivers are generic.
enum class Family : uint8_t { kGeneric, kGcn, kRdna, kNvidia, kIntel, kAdreno, kMali, kVideoCore };

inline constexpr std::array<std::string_view, 8> kFamilyNames{
    "generic", "gcn", "rdna", "nvidia", "intel", "adreno", "mali", "videocore"};

/// What a device may lack. Each is a bit, and a macro in the shaders that can use it.
enum Feature : uint8_t {
  kFp16Storage = 1,
  kFp16Arithmetic = 2,
  kSubgroups = 4,   ///< Shuffles, in full subgroups of exactly `Limits::subgroup_size` threads.
  kDotProduct = 8,  ///< The dot product of four 8-bit integers in one instruction.
  kCooperativeMatrix = 16,  ///< Products of fp16 matrices with fp32 sums. It needs the first three.
};

/// The names are in the order of the bits.
inline constexpr std::array<std::string_view, 5> kFeatureNames{
    "fp16_storage", "fp16_arithmetic", "subgroups", "dot_product", "cooperative_matrix"};

/// A subgroup multiplies a matrix of m x k by one of k x n.
struct MatrixShape {
  int m = 0;
  int n = 0;
  int k = 0;
};

struct Limits {
  size_t max_allocation_bytes = 0;  ///< The size of the largest buffer.
  size_t max_binding_bytes = 0;     ///< The size of the largest tensor that a shader binds.
  int64_t max_workgroups = 0;       ///< The most that one dispatch may have.

  /// How many loop iterations one thread may run in all. Only a software driver limits that.
  int64_t max_loop_iterations = INT64_MAX;

  /// An estimate of how many workgroups of 128 threads the device runs at once, by which tiles and
  /// splits are chosen. The device option `busy_groups` overrides it.
  int64_t resident_workgroups = 0;

  // The defaults of these two are the least that Vulkan allows.
  int max_workgroup_size = 128;
  size_t max_shared_bytes = 16384;

  Family family = Family::kGeneric;
  uint32_t features = 0;
  int subgroup_size = 0;  ///< This is set with kSubgroups.
  MatrixShape matrix;     ///< This is set with kCooperativeMatrix.

  bool has(Feature feature) const { return (features & feature) != 0; }
};

/// Returns how many loads of a vec4 a thread has the registers to keep in flight, in a shader that
/// only waits for memory.
constexpr int64_t loads_in_flight(const Limits& limits) {
  const bool has_many = limits.family == Family::kNvidia || limits.family == Family::kRdna;
  return has_many ? 16 : limits.family == Family::kMali ? 1 : 4;
}

}  // namespace hexrun::gpu
