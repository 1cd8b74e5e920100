#include "run/call.hpp"

#include "host/boundary.hpp"

namespace hexrun::core {

Call::Call(const std::vector<const hxr_tensor*>& operands, Tensors types, const Stop& stop,
           bool guarded)
    : hxr_call{.struct_size = sizeof(hxr_call),
               .num_inputs = operands.size(),
               .inputs = operands.data(),
               .num_outputs = types.size(),
               .allocate_output = allocate,
               .cancelled = stop.is_possible() ? is_cancelled : nullptr},
      tensors_(std::move(types)),
      stop_(stop) {
  stop.check();
  if (guarded) {
    guards_.emplace();
  }
  for (Tensor& tensor : tensors_) {
    tensor = tensor.has_shape() ? new_output(tensor, pointers_.size()) : tensor.type();
    pointers_.push_back(tensor.has_shape() ? &tensor : nullptr);
  }
  outputs = pointers_.data();
}

int32_t Call::is_cancelled(const hxr_call* call) {
  const auto& self = *static_cast<const Call*>(call);
  if (!self.is_stopped_ && self.stop_.is_due()) {
    self.is_stopped_ = true;
  }
  return self.is_stopped_ ? 1 : 0;
}

Tensor Call::new_output(const Tensor& type, size_t index) const {
  return guards_ ? guards_->allocate(type, text("its output ", index)) : type.allocated();
}

Tensor& Call::complete(size_t index) const {
  if (index >= tensors_.size()) {
    fault_ = text("there is no output ", index, " to make");
  } else if (!completed_.insert(index).second) {
    fault_ = text("output ", index, " was made twice");
  }
  if (!fault_.empty()) {
    fail(HXR_ERROR_INTERNAL, fault_);
  }
  return tensors_[index];
}

hxr_status Call::allocate(const hxr_call* call, size_t index, const hxr_tensor* type,
                          const hxr_tensor** output) {
  return guard([&] {
    Tensor& tensor = static_cast<const Call*>(call)->complete(index);
    const Tensor asked = Tensor::borrow(type);
    if (!asked.has_shape() || !fits(asked, tensor)) {
      fail(HXR_ERROR_INTERNAL, "output ", index, " is ", tensor, ", but was asked for as ", asked);
    }
    if (tensor.data == nullptr) {
      tensor = static_cast<const Call*>(call)->new_output(asked, index);
    }
    *output = &tensor;
  });
}

Tensors Call::take_outputs(const Values& values) {
  if (is_stopped_) {
    fail(HXR_ERROR_CANCELLED, "it was stopped");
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
  if (guards_) {
    guards_->check();
  }
  return std::move(tensors_);
}

}  // namespace hexrun::core
