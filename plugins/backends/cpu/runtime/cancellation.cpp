#include "cpu/runtime/cancellation.hpp"

#include "hexrun/sdk/host.hpp"

namespace hexrun::cpu {

void poll_cancellation(int64_t operations) {
  thread_local int64_t unchecked = 0;
  unchecked += operations;
  if (unchecked >= kOperationsBetweenPolls) {
    unchecked = 0;
    sdk::stop_if_cancelled();
  }
}

}  // namespace hexrun::cpu
