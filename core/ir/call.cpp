#include "ir/call.hpp"

#include "base/boundary.hpp"

namespace hexrun::core {

Call::Call(const std::vector<const hxr_tensor*>& operands, Tensors types,
           const CancellationToken& cancellation, CallMonitor* monitor,
           const std::vector<bool>& on_demand)
    : hxr_call{.struct_size = sizeof(hxr_call),
               .num_inputs = operands.size(),
               .inputs = operands.data(),
               .num_outputs = types.size(),
               .allocate_output = allocate,
               .cancelled = cancellation.can_be_cancelled() ? poll_cancellation : nullptr,
               .extend_input = monitor != nullptr ? nullptr : extend},
      tensors_(std::move(types)),
      monitor_(monitor),
      cancellation_(cancellation),
      completed_(tensors_.size()) {
  cancellation.check();
  for (Tensor& tensor : tensors_) {
    const size_t index = pointers_.size();
    const bool waits = !tensor.has_shape() || (index < on_demand.size() && on_demand[index]);
    if (!waits && tensor.data == nullptr) {
      tensor = new_output(tensor, index);
    }
    pointers_.push_back(tensor.data != nullptr ? &tensor : nullptr);
  }
  outputs = pointers_.data();
}

int32_t Call::poll_cancellation(const hxr_call* call) {
  const auto& self = *static_cast<const Call*>(call);
  if (!self.was_cancelled_ && self.cancellation_.is_cancelled()) {
    self.was_cancelled_ = true;
  }
  return self.was_cancelled_ ? 1 : 0;
}

Tensor Call::new_output(const Tensor& type, size_t index) const {
  return monitor_ != nullptr ? monitor_->allocate_output(type, index) : type.allocated();
}

Tensor& Call::complete(size_t index) const {
  if (index >= tensors_.size()) {
    fault_ = text("there is no output ", index, " to make");
  } else if (completed_[index]) {
    fault_ = text("output ", index, " was made twice");
  }
  if (!fault_.empty()) {
    fail(HXR_ERROR_INTERNAL, fault_);
  }
  completed_[index] = true;
  return tensors_[index];
}

/// `prefix` may be null.
const Tensor& Call::make_output(size_t index, const hxr_tensor* type,
                                const hxr_tensor* prefix) const {
  Tensor& tensor = complete(index);
  const Tensor asked = Tensor::borrow(type);
  if (!asked.has_shape() || !fits(asked, tensor)) {
    fail(HXR_ERROR_INTERNAL, "output ", index, " is ", tensor, ", but was asked for as ", asked);
  }
  if (prefix == nullptr) {
    return tensor = tensor.data != nullptr ? tensor : new_output(asked, index);
  }
  Tensor start = Tensor::borrow(prefix);
  if (tensor.data != nullptr || !start.has_elements() || start.bytes() > asked.bytes()) {
    fail(HXR_ERROR_INTERNAL, "output ", index, ", of ", asked, ", cannot extend ", start);
  }
  for (const hxr_tensor* input : std::span(inputs, num_inputs)) {
    if (input != nullptr && input->data == start.data) {
      start = start.with({static_cast<const Tensor*>(input)->owner(), start.data});
    }
  }
  return tensor = start.extended(asked);
}

hxr_status Call::allocate(const hxr_call* call, size_t index, const hxr_tensor* type,
                          const hxr_tensor** output) {
  return extend(call, nullptr, index, type, output);
}

hxr_status Call::extend(const hxr_call* call, const hxr_tensor* prefix, size_t index,
                        const hxr_tensor* type, const hxr_tensor** output) {
  return guard(
      [&] { *output = &static_cast<const Call*>(call)->make_output(index, type, prefix); });
}

Tensors Call::take_outputs(const Values& values) {
  if (was_cancelled_) {
    fail(HXR_ERROR_CANCELLED, "the work was cancelled");
  }
  if (!fault_.empty()) {
    fail(HXR_ERROR_INTERNAL, fault_);
  }
  for (size_t i = 0; i < tensors_.size(); ++i) {
    if (tensors_[i].data == nullptr && tensors_[i].buffer == nullptr) {
      fail(HXR_ERROR_INTERNAL, "output ", i, ", of ", values[i]->producer()->label(),
           ", was never made");
    }
  }
  if (monitor_ != nullptr) {
    monitor_->after_call();
  }
  return std::move(tensors_);
}

}  // namespace hexrun::core
