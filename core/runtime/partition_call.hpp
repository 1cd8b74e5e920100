// One run of a partition on its device, which collects the kernels' times and the outputs that stay
// on the device.
#pragma once

#include "base/deferred_exception.hpp"
#include "base/helper_threads.hpp"
#include "ir/call.hpp"
#include "runtime/run_context.hpp"

namespace hexrun::core {

class PartitionCall : private Call {
 public:
  /// `keepable` says which outputs the device may give as buffers. It is empty if none may be.
  PartitionCall(const Partition& partition, const std::vector<const hxr_tensor*>& operands,
                Tensors output_types, const RunContext& context, std::vector<bool> keepable,
                CallMonitor* monitor);

  /// As `FlowNode::begin`. The device's failure is kept for `finish`.
  bool begin(hxr_instance* instance, void* scratch_memory, size_t scratch_bytes, Job* then);

  Tensors finish();

  /// Empty unless the run is profiled and the backend records its kernels.
  const std::vector<KernelTiming>& timings() const { return timings_; }

 private:
  static void record(const hxr_call* call, const hxr_unit* foreign) noexcept;
  static int32_t is_keepable(const hxr_call* call, size_t output);
  static void take_buffer(const hxr_call* call, size_t output, const hxr_buffer* buffer) noexcept;
  static void on_completion(void* context, const hxr_error* failure) noexcept;

  void add_timing(const hxr_unit& given) const;
  Error with_operator(const Error& error) const;

  const Partition& partition_;
  std::vector<bool> keepable_;
  mutable TimePoint next_start_;
  mutable std::vector<KernelTiming> timings_;
  mutable DeferredException callback_failure_;
  DeferredException device_failure_;

  Job* then_ = nullptr;
  std::atomic<bool> has_met_ = false;  ///< Set as `submit` returns, and as its work completes.
};

}  // namespace hexrun::core
