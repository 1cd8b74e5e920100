// What ends a run, or the making of a session, early: the caller's wish, or a deadline.
#pragma once

#include <chrono>
#include <utility>

#include "hexrun/error.hpp"

namespace hexrun::core {

class Stop {
 public:
  /// The time counts from now.
  explicit Stop(int32_t (*cancelled)(void*) = nullptr, void* context = nullptr,
                uint64_t timeout_ms = 0)
      : cancelled_(cancelled),
        context_(context),
        timeout_ms_(timeout_ms),
        start_(timeout_ms > 0 ? Clock::now() : Clock::time_point()) {}

  bool is_possible() const { return cancelled_ != nullptr || timeout_ms_ > 0; }

  bool is_late() const {
    using std::chrono::milliseconds;
    return timeout_ms_ > 0 &&
           std::cmp_greater_equal(floor<milliseconds>(Clock::now() - start_).count(), timeout_ms_);
  }

  bool is_due() const { return is_late() || (cancelled_ != nullptr && cancelled_(context_) != 0); }

  void check() const {
    if (is_due()) {
      fail(HXR_ERROR_CANCELLED, "the work was cancelled");
    }
  }

  /// That of the load or the run that this thread is working for. Plugins lie between the two ends,
  /// so it cannot be an argument.
  static Stop& current() {
    thread_local Stop stop;
    return stop;
  }

  /// Calls `work` with this as `current`.
  template <class Work>
  auto heed(const Work& work) const {
    struct Restore {
      ~Restore() { current() = outer; }
      Stop outer;
    } const restore{std::exchange(current(), *this)};
    return work();
  }

 private:
  using Clock = std::chrono::steady_clock;

  int32_t (*cancelled_)(void*);
  void* context_;
  uint64_t timeout_ms_;
  Clock::time_point start_;
};

}  // namespace hexrun::core
