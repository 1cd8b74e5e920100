// Looks for cancellation now and then, in a loop whose steps may be tiny or huge.
#pragma once

#include "hexrun/sdk/host.hpp"

namespace hexrun::base {

/// Each task or worker needs its own.
class Pacer {
 public:
  void stop_if_cancelled_before(int64_t work) {
    work_ += work;
    if (work_ > kBetweenPolls) {
      work_ = 0;
      sdk::stop_if_cancelled();
    }
  }

 private:
  static constexpr int64_t kBetweenPolls = 1 << 20;

  int64_t work_ = 0;
};

}  // namespace hexrun::base
