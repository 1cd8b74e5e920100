// A session's limit on the memory that the host hands out: packed weights, scratch and tensors.
#pragma once

#include <atomic>
#include <cstddef>
#include <functional>
#include <memory>

namespace hexrun::core {

class Budget {
 public:
  /// `release_idle` frees what the session holds only in order to use it again.
  Budget(size_t limit, std::function<void()> release_idle)
      : limit_(limit), release_idle_(std::move(release_idle)) {}

  /// What this thread's allocations are charged to. Null for no limit.
  static std::shared_ptr<Budget>& current() {
    thread_local std::shared_ptr<Budget> budget;
    return budget;
  }

  bool take(size_t bytes) {
    size_t used = used_;
    while (bytes <= limit_ - used) {
      if (used_.compare_exchange_weak(used, used + bytes)) {
        return true;
      }
    }
    return false;
  }

  void give_back(size_t bytes) { used_ -= bytes; }
  void release_idle() const { release_idle_(); }
  size_t limit() const { return limit_; }

 private:
  size_t limit_;
  std::function<void()> release_idle_;
  std::atomic<size_t> used_ = 0;
};

}  // namespace hexrun::core
