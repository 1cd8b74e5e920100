#include "run/partition_call.hpp"

#include <chrono>

#include "host/boundary.hpp"

namespace hexrun::core {

PartitionCall::PartitionCall(const Partition& partition,
                             const std::vector<const hxr_tensor*>& operands, Tensors output_types,
                             const hxr_run_options& options)
    : Call(operands, std::move(output_types)), partition_(partition), options_(options) {
  cancelled = options.cancelled != nullptr ? is_cancelled : nullptr;
  record_unit = (options.flags & HXR_RUN_PROFILE) != 0 ? record : nullptr;
}

int32_t PartitionCall::is_cancelled(const hxr_call* call) {
  const hxr_run_options& options = static_cast<const PartitionCall*>(call)->options_;
  return options.cancelled(options.context);
}

void PartitionCall::record(const hxr_call* call, const hxr_unit* foreign) noexcept {
  const auto& self = *static_cast<const PartitionCall*>(call);
  const hxr_unit given = adopt(foreign);
  Unit unit{&self.partition_, std::string(or_empty(given.kernel)), {}, given.nanoseconds};
  for (const hxr_node* node : std::span(given.nodes, given.num_nodes)) {
    unit.nodes.push_back(self.partition_.originals[node->outputs[0]->id]->producer());
  }
  self.units_.push_back(std::move(unit));
}

Tensors PartitionCall::run(hxr_instance* instance, void* scratch_memory) {
  if (cancelled != nullptr && cancelled(this) != 0) {
    fail(HXR_ERROR_CANCELLED, "the run was cancelled");
  }
  scratch = scratch_memory;
  const Device& device = *partition_.device;
  const auto start = std::chrono::steady_clock::now();
  const auto work = [&] {
    check(device.backend->run(instance, this));
    return take_outputs();
  };
  Tensors results = in_context(work, "device '", device.info.name, "'");
  if (record_unit != nullptr && units_.empty()) {
    const std::chrono::nanoseconds taken = std::chrono::steady_clock::now() - start;
    units_.push_back(
        {&partition_, "partition", partition_.nodes, static_cast<uint64_t>(taken.count())});
  }
  return results;
}

}  // namespace hexrun::core
