// The host's end of `hxr_call`: it owns the outputs of one kernel or partition.
#pragma once

#include "graph/tensor.hpp"
#include "hexrun/abi/call.h"

namespace hexrun::core {

class Call : public hxr_call {
 public:
  /// Allocates each output whose shape is known. `operands` must outlive the call.
  Call(const std::vector<const hxr_tensor*>& operands, Tensors types);

  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;

  /// Throws if the callee did not ask for one of the other outputs.
  Tensors take_outputs();

 private:
  static hxr_status allocate(const hxr_call* call, size_t index, const hxr_tensor* type,
                             const hxr_tensor** output);

  mutable Tensors tensors_;
  std::vector<const hxr_tensor*> pointers_;
};

}  // namespace hexrun::core
