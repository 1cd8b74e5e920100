#include "run/call.hpp"

#include "host/boundary.hpp"

namespace hexrun::core {

Call::Call(const std::vector<const hxr_tensor*>& operands, Tensors types)
    : hxr_call{.struct_size = sizeof(hxr_call),
               .num_inputs = operands.size(),
               .inputs = operands.data(),
               .num_outputs = types.size(),
               .allocate_output = allocate},
      tensors_(std::move(types)) {
  for (Tensor& tensor : tensors_) {
    tensor = tensor.has_shape() ? tensor.allocated() : tensor.type();
    pointers_.push_back(tensor.has_shape() ? &tensor : nullptr);
  }
  outputs = pointers_.data();
}

hxr_status Call::allocate(const hxr_call* call, size_t index, const hxr_tensor* type,
                          const hxr_tensor** output) {
  return guard([&] {
    Tensor& tensor = static_cast<const Call*>(call)->tensors_.at(index);
    const Tensor asked = Tensor::borrow(type);
    if (!asked.has_shape() || !fits(asked, tensor)) {
      fail(HXR_ERROR_INTERNAL, "output ", index, " is ", tensor, ", but was asked for as ", asked);
    }
    if (tensor.data == nullptr) {
      tensor = asked.allocated();
    }
    *output = &tensor;
  });
}

Tensors Call::take_outputs() {
  for (size_t i = 0; i < tensors_.size(); ++i) {
    if (tensors_[i].data == nullptr) {
      fail(HXR_ERROR_INTERNAL, "output ", i, " was never made");
    }
  }
  return std::move(tensors_);
}

}  // namespace hexrun::core
