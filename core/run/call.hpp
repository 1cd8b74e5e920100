// The host's end of `hxr_call`: it owns the outputs of one kernel or partition.
#pragma once

#include <atomic>
#include <optional>
#include <set>

#include "graph/graph.hpp"
#include "host/stop.hpp"
#include "run/guards.hpp"

namespace hexrun::core {

class Call : public hxr_call {
 public:
  /// Allocates each output whose shape is known. `operands`, which are Tensors, and `stop` must
  /// outlive the call.
  Call(const std::vector<const hxr_tensor*>& operands, Tensors types, const Stop& stop,
       bool guarded = false);

  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;

  /// Throws unless the callee asked once for each of the other outputs, and touched no guard.
  /// `values` are the outputs in the graph.
  Tensors take_outputs(const Values& values);

 protected:
  /// The output that the callee now asks for or gives. If that is a fault, it also fails the call.
  Tensor& complete(size_t index) const;

  mutable Tensors tensors_;
  mutable std::optional<Guards> guards_;

 private:
  const Tensor& make_output(size_t index, const hxr_tensor* type, const hxr_tensor* prefix) const;
  Tensor new_output(const Tensor& type, size_t index) const;
  static int32_t is_cancelled(const hxr_call* call);
  static hxr_status allocate(const hxr_call* call, size_t index, const hxr_tensor* type,
                             const hxr_tensor** output);
  static hxr_status extend(const hxr_call* call, const hxr_tensor* prefix, size_t index,
                           const hxr_tensor* type, const hxr_tensor** output);

  const Stop& stop_;
  mutable std::atomic<bool> is_stopped_ = false;  ///< The callee may then have left work undone.
  std::vector<const hxr_tensor*> pointers_;
  mutable std::set<size_t> completed_;
  mutable std::string fault_;
};

}  // namespace hexrun::core
