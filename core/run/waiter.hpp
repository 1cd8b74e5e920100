// A thread that waits for a device, so that none of the session's workers has to.
#pragma once

#include <tbb/concurrent_queue.h>

#include <functional>
#include <thread>

namespace hexrun::core {

class Waiter {
 public:
  Waiter() = default;
  ~Waiter() { jobs_.push(nullptr); }
  Waiter(const Waiter&) = delete;
  Waiter& operator=(const Waiter&) = delete;

  /// Jobs run in order, and must not throw.
  void submit(std::function<void()> job) { jobs_.push(std::move(job)); }

 private:
  void serve() {
    std::function<void()> job;
    for (jobs_.pop(job); job; jobs_.pop(job)) {
      job();
    }
  }

  tbb::concurrent_bounded_queue<std::function<void()>> jobs_;
  std::jthread thread_{[this] { serve(); }};
};

}  // namespace hexrun::core
