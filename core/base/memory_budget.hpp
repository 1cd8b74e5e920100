// A session's limit on the memory that the host hands out: packed weights, scratch and tensors.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <functional>
#include <memory>

#include "os/fork.hpp"

namespace hexrun::core {

class MemoryBudget {
 public:
  /// `release_idle` frees what the session holds only in order to use it again.
  MemoryBudget(size_t limit, std::function<void()> release_idle)
      : limit_(limit), release_idle_(std::move(release_idle)) {}

  bool take(size_t bytes) {
    std::atomic<size_t>& total = used_[fork_depth() % used_.size()];
    size_t used = total;
    while (bytes <= limit_ - used) {
      if (total.compare_exchange_weak(used, used + bytes)) {
        return true;
      }
    }
    return false;
  }

  /// `depth` is the `fork_depth` at which they were taken.
  void give_back(size_t bytes, uint32_t depth) { used_[depth % used_.size()] -= bytes; }

  void release_idle() const { release_idle_(); }

  /// Its session has ended, so nothing that is charged to it is worth keeping for later.
  void close() { is_closed_ = true; }
  bool is_closed() const { return is_closed_; }

  size_t limit() const { return limit_; }

 private:
  size_t limit_;
  std::function<void()> release_idle_;
  std::atomic<bool> is_closed_ = false;

  /// A forked child starts from nothing: the runs that its parent had in flight never end there.
  std::array<std::atomic<size_t>, 8> used_{};
};

}  // namespace hexrun::core
