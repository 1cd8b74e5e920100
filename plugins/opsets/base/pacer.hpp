// Looks for cancellation within one task of a kernel, where the work may be far larger than the
// tensors. A task must not throw, so it leaves the rest undone, and the host then fails the run.
#pragma once

#include "hexrun/sdk/host.hpp"

namespace hexrun::base {

/// Make it on the kernel's own thread, and give each task or worker a copy.
class Pacer {
 public:
  bool is_stopped_before(int64_t work) {
    work_ += work;
    if (work_ > kBetweenPolls && (call_ == nullptr || call_->cancelled(call_) == 0)) {
      work_ = 0;
    }
    return work_ > kBetweenPolls;
  }

 private:
  static constexpr int64_t kBetweenPolls = 1 << 20;

  const hxr_call* call_ = sdk::Cancellable::current;
  int64_t work_ = 0;
};

}  // namespace hexrun::base
