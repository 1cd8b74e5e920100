// The host's end of `hxr_call`: it owns the outputs of one kernel or partition.
#pragma once

#include <optional>

#include "hexrun/abi/call.h"
#include "run/guards.hpp"

namespace hexrun::core {

class Call : public hxr_call {
 public:
  /// Allocates each output whose shape is known. `operands` must outlive the call.
  Call(const std::vector<const hxr_tensor*>& operands, Tensors types, bool guarded = false);

  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;

  /// Throws if the callee did not ask for one of the other outputs, or touched a guard.
  Tensors take_outputs();

 protected:
  mutable Tensors tensors_;
  mutable std::optional<Guards> guards_;

 private:
  Tensor new_output(const Tensor& type, size_t index) const;
  static hxr_status allocate(const hxr_call* call, size_t index, const hxr_tensor* type,
                             const hxr_tensor** output);
  std::vector<const hxr_tensor*> pointers_;
};

}  // namespace hexrun::core
