// One run of a partition on its device, with the profile, and outputs that stay there.
#pragma once

#include <chrono>

#include "host/postponed.hpp"
#include "run/call.hpp"
#include "run/request.hpp"

namespace hexrun::core {

/// A row of the profile.
struct Unit {
  const Partition* partition;
  std::string kernel;
  std::vector<const Node*> nodes;               ///< The schedule's, not the partition's copies.
  std::chrono::steady_clock::time_point start;  ///< Taken to be when the one before it ended.
  std::chrono::nanoseconds duration;
  hxr_cycles cycles{};  ///< Zeros, unless the device counts them.
};

class PartitionCall : private Call {
 public:
  /// `keepable` says, by a value's id, whether nothing but the user reads it.
  PartitionCall(const Partition& partition, const std::vector<const hxr_tensor*>& operands,
                Tensors output_types, const RunContext& context, const std::vector<bool>& keepable);

  Tensors run(hxr_instance* instance, void* scratch_memory, size_t scratch_bytes);

  /// Empty unless the run is profiled.
  const std::vector<Unit>& units() const { return units_; }

 private:
  static void record(const hxr_call* call, const hxr_unit* foreign) noexcept;
  static int32_t is_keepable(const hxr_call* call, size_t output);
  static void take_buffer(const hxr_call* call, size_t output, const hxr_buffer* buffer) noexcept;

  void add_unit(const hxr_unit& given) const;
  void guard_inputs_and_scratch(size_t scratch_bytes);

  const Partition& partition_;
  const std::vector<bool>& keepable_;
  mutable std::chrono::steady_clock::time_point next_start_;
  mutable std::vector<Unit> units_;
  mutable Postponed postponed_;
};

}  // namespace hexrun::core
