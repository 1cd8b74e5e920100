// One run of a partition on its device, with cancellation and the profile.
#pragma once

#include "compile/schedule.hpp"
#include "hexrun/hexrun.h"
#include "run/call.hpp"

namespace hexrun::core {

/// A row of the profile.
struct Unit {
  const Partition* partition;
  std::string kernel;
  std::vector<const Node*> nodes;  ///< The schedule's, not the partition's copies.
  uint64_t nanoseconds;
};

class PartitionCall : private Call {
 public:
  PartitionCall(const Partition& partition, const std::vector<const hxr_tensor*>& operands,
                Tensors output_types, const hxr_run_options& options);

  Tensors run(hxr_instance* instance, void* scratch_memory);

  /// Empty unless the run is profiled.
  const std::vector<Unit>& units() const { return units_; }

 private:
  static int32_t is_cancelled(const hxr_call* call);
  static void record(const hxr_call* call, const hxr_unit* foreign) noexcept;

  const Partition& partition_;
  const hxr_run_options& options_;
  mutable std::vector<Unit> units_;
};

}  // namespace hexrun::core
