#include "run/partition_call.hpp"

#include "host/boundary.hpp"

namespace hexrun::core {

PartitionCall::PartitionCall(const Partition& partition,
                             const std::vector<const hxr_tensor*>& operands, Tensors output_types,
                             const RunContext& context, const std::vector<bool>& keepable)
    : Call(operands, std::move(output_types), context.stop, (context.flags & HXR_RUN_GUARD) != 0),
      partition_(partition),
      keepable_(keepable) {
  if ((context.flags & HXR_RUN_KEEP_ON_DEVICE) != 0) {
    may_keep = is_keepable;
    keep = take_buffer;
  }
  record_unit = (context.flags & HXR_RUN_PROFILE) != 0 ? record : nullptr;
  iteration = context.iteration;
}

void PartitionCall::record(const hxr_call* call, const hxr_unit* foreign) noexcept {
  const auto& self = *static_cast<const PartitionCall*>(call);
  self.postponed_.attempt([&] { self.add_unit(adopt(foreign)); });
}

void PartitionCall::add_unit(const hxr_unit& given) const {
  Unit unit{&partition_,
            std::string(or_empty(given.kernel)),
            {},
            next_start_,
            std::chrono::nanoseconds(given.nanoseconds),
            given.cycles != nullptr ? adopt(given.cycles) : hxr_cycles{}};
  next_start_ += unit.duration;
  for (const hxr_node* node : std::span(given.nodes, given.num_nodes)) {
    unit.nodes.push_back(partition_.originals[node->outputs[0]->id]->producer());
  }
  units_.push_back(std::move(unit));
}

int32_t PartitionCall::is_keepable(const hxr_call* call, size_t output) {
  const auto& self = *static_cast<const PartitionCall*>(call);
  return self.keepable_[self.partition_.outputs[output]->id()] ? 1 : 0;
}

void PartitionCall::take_buffer(const hxr_call* call, size_t output,
                                const hxr_buffer* buffer) noexcept {
  const auto& self = *static_cast<const PartitionCall*>(call);
  self.postponed_.attempt([&] {
    Tensor& tensor = self.complete(output);
    tensor = tensor.with_buffer(buffer);
  });
}

void PartitionCall::guard_inputs_and_scratch(size_t scratch_bytes) {
  for (size_t i = 0; i < num_inputs; ++i) {
    guards_->watch(inputs[i], text("its input ", i));
  }
  const Shape size{static_cast<int64_t>(scratch_bytes)};
  const TensorView bytes(HXR_U8, size);
  scratch = guards_->allocate(Tensor::borrow(&bytes), "its scratch memory").data;
}

Tensors PartitionCall::run(hxr_instance* instance, void* scratch_memory, size_t scratch_bytes) {
  scratch = scratch_memory;
  if (guards_) {
    guard_inputs_and_scratch(scratch_bytes);
  }
  const Device& device = *partition_.device;
  const auto start = next_start_ = std::chrono::steady_clock::now();
  Tensors results = device.work([&] {
    check(device.backend->run(instance, this));
    postponed_.rethrow();
    return take_outputs(partition_.outputs);
  });
  if (record_unit != nullptr && units_.empty()) {
    units_.push_back({&partition_, "partition", partition_.nodes, start,
                      std::chrono::steady_clock::now() - start});
  }
  return results;
}

}  // namespace hexrun::core
