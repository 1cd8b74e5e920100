#include "cpu/pace.hpp"

#include "hexrun/sdk/host.hpp"

namespace hexrun::cpu {

void pace(int64_t operations) {
  thread_local int64_t unchecked = 0;
  unchecked += operations;
  if (unchecked >= kPaceOperations) {
    unchecked = 0;
    sdk::stop_if_cancelled();
  }
}

}  // namespace hexrun::cpu
