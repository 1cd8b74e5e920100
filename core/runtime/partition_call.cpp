#include "runtime/partition_call.hpp"

#include "base/boundary.hpp"

namespace hexrun::core {

PartitionCall::PartitionCall(const Partition& partition,
                             const std::vector<const hxr_tensor*>& operands, Tensors output_types,
                             const RunContext& context, std::vector<bool> keepable,
                             CallMonitor* monitor)
    : Call(operands, std::move(output_types), context.cancellation, monitor, partition.is_cache),
      partition_(partition),
      keepable_(std::move(keepable)) {
  if (!keepable_.empty()) {
    may_keep = is_keepable;
    keep = take_buffer;
  }
  record_unit = context.profile ? record : nullptr;
  iteration = context.iteration;
}

void PartitionCall::record(const hxr_call* call, const hxr_unit* foreign) noexcept {
  const auto& self = *static_cast<const PartitionCall*>(call);
  self.callback_failure_.attempt([&] { self.add_timing(adopt(foreign)); });
}

void PartitionCall::add_timing(const hxr_unit& given) const {
  KernelTiming timing{&partition_,
                      std::string(or_empty(given.kernel)),
                      {},
                      next_start_,
                      std::chrono::nanoseconds(given.nanoseconds),
                      given.cycles != nullptr ? adopt(given.cycles) : hxr_cycles{}};
  next_start_ += timing.duration;
  for (const hxr_node* node : std::span(given.nodes, given.num_nodes)) {
    timing.nodes.push_back(partition_.originals[node->outputs[0]->id]->producer());
  }
  timings_.push_back(std::move(timing));
}

int32_t PartitionCall::is_keepable(const hxr_call* call, size_t output) {
  const auto& self = *static_cast<const PartitionCall*>(call);
  return output < self.keepable_.size() && self.keepable_[output] ? 1 : 0;
}

void PartitionCall::take_buffer(const hxr_call* call, size_t output,
                                const hxr_buffer* buffer) noexcept {
  const auto& self = *static_cast<const PartitionCall*>(call);
  self.callback_failure_.attempt([&] {
    Tensor& tensor = self.complete(output);
    tensor = tensor.with_buffer(buffer);
  });
}

/// A backend knows a node's name, but not the operator that the model gave it.
Error PartitionCall::with_operator(const Error& error) const {
  const std::string name = error.fields().node;
  const auto is_named = [&](const Node* node) { return node->operation().name == name; };
  const auto found = std::ranges::find_if(partition_.nodes, is_named);
  return name.empty() || found == partition_.nodes.end()
             ? error
             : error.with_field(&ErrorFields::op, (*found)->operation().source_op);
}

void PartitionCall::on_completion(void* context, const hxr_error* failure) noexcept {
  auto& self = *static_cast<PartitionCall*>(context);
  if (failure != nullptr) {
    self.device_failure_.attempt([&] { check(record_failure(failure)); });
  }
  if (self.has_met_.exchange(true)) {
    run_on_helper(*self.then_);
  }
}

bool PartitionCall::begin(hxr_instance* instance, void* scratch_memory, size_t scratch_bytes,
                          Job* then) {
  scratch = scratch_memory;
  if (monitor_ != nullptr) {
    monitor_->before_call(*this, scratch_bytes);
  }
  if (record_unit != nullptr) {
    next_start_ = Clock::now();
  }
  const Device& device = *partition_.device;
  const bool submits = then != nullptr && device.info.waits() && device.backend->submit != nullptr;
  then_ = then;
  const hxr_status status = submits ? device.backend->submit(instance, this, on_completion, this)
                                    : device.backend->run(instance, this);
  if (status != HXR_OK) {
    device_failure_.attempt([&] { check(status); });
  }
  return !submits || status != HXR_OK || has_met_.exchange(true);
}

Tensors PartitionCall::finish() {
  return partition_.device->call([&] {
    try {
      device_failure_.rethrow();
    } catch (const Error& error) {
      throw with_operator(error);
    }
    callback_failure_.rethrow();
    return take_outputs(partition_.outputs);
  });
}

}  // namespace hexrun::core
