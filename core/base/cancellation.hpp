// Says whether a run, or the making of a session, must end early: because the caller asks for that,
// or because its deadline has passed.
#pragma once

#include <utility>

#include "base/clock.hpp"
#include "hexrun/error.hpp"

namespace hexrun::core {

class CancellationToken {
 public:
  /// The time counts from now.
  explicit CancellationToken(int32_t (*cancelled)(void*) = nullptr, void* context = nullptr,
                             uint64_t timeout_ms = 0)
      : cancelled_(cancelled),
        context_(context),
        timeout_ms_(timeout_ms),
        start_(timeout_ms > 0 ? Clock::now() : TimePoint()) {}

  bool can_be_cancelled() const { return cancelled_ != nullptr || timeout_ms_ > 0; }

  bool has_deadline() const { return timeout_ms_ > 0; }

  bool is_past_deadline() const { return has_deadline() && has_spent(timeout_ms_); }
  bool is_half_spent() const { return has_deadline() && has_spent(timeout_ms_ / 2); }

  bool is_cancelled() const {
    return is_past_deadline() || (cancelled_ != nullptr && cancelled_(context_) != 0);
  }

  void check() const {
    if (is_cancelled()) {
      fail(HXR_ERROR_CANCELLED, "the work was cancelled");
    }
  }

 private:
  bool has_spent(uint64_t ms) const {
    using std::chrono::milliseconds;
    return std::cmp_greater_equal(floor<milliseconds>(Clock::now() - start_).count(), ms);
  }

  int32_t (*cancelled_)(void*);
  void* context_;
  uint64_t timeout_ms_;
  TimePoint start_;
};

}  // namespace hexrun::core
