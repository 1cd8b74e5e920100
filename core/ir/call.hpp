// The host's end of `hxr_call`: it owns the outputs of one kernel or partition.
#pragma once

#include <atomic>

#include "base/cancellation.hpp"
#include "ir/graph.hpp"

namespace hexrun::core {

/// Watches one call of a backend, for a diagnostic such as HXR_RUN_GUARD.
class CallMonitor {
 public:
  virtual ~CallMonitor() = default;

  /// Gives the memory of the output at `index`, in place of the usual allocator.
  virtual Tensor allocate_output(const Tensor& type, size_t index) = 0;

  /// May replace `call.scratch`.
  virtual void before_call(hxr_call& call, size_t scratch_bytes) = 0;

  /// Throws if the backend has misbehaved.
  virtual void after_call() const = 0;
};

class Call : public hxr_call {
 public:
  /// Allocates each output whose shape is known, unless it has memory already or is marked in
  /// `on_demand`. `operands`, which are Tensors, `cancellation` and `monitor` must outlive the
  /// call.
  Call(const std::vector<const hxr_tensor*>& operands, Tensors types,
       const CancellationToken& cancellation, CallMonitor* monitor = nullptr,
       const std::vector<bool>& on_demand = {});

  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;

  /// Throws unless the callee asked once for each of the other outputs.
  /// `values` are the outputs in the graph.
  Tensors take_outputs(const Values& values);

 protected:
  /// The output that the callee now asks for or gives. If that is a fault, it also fails the call.
  Tensor& complete(size_t index) const;

  mutable Tensors tensors_;
  CallMonitor* monitor_;  ///< May be null.

 private:
  const Tensor& make_output(size_t index, const hxr_tensor* type, const hxr_tensor* prefix) const;
  Tensor new_output(const Tensor& type, size_t index) const;
  static int32_t poll_cancellation(const hxr_call* call);
  static hxr_status allocate(const hxr_call* call, size_t index, const hxr_tensor* type,
                             const hxr_tensor** output);
  static hxr_status extend(const hxr_call* call, const hxr_tensor* prefix, size_t index,
                           const hxr_tensor* type, const hxr_tensor** output);

  const CancellationToken& cancellation_;
  mutable std::atomic<bool> was_cancelled_ = false;  ///< The callee may then have left work undone.
  std::vector<const hxr_tensor*> pointers_;
  mutable std::vector<bool> completed_;
  mutable std::string fault_;
};

}  // namespace hexrun::core
