// Allocates an on-chip buffer as a ring, so that loads can prefetch as far ahead as its size
// allows.
#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>

namespace hexrun::fpga {

class RingAllocator {
 public:
  struct Region {
    int64_t start;  ///< The start only grows. `address` wraps it around.
    int64_t key;
    int64_t loaded_after = 0;  ///< The region is filled once this many LOADs are done.
    int64_t free_after = 0;    ///< The region is free once this many CONVs are done.
  };

  explicit RingAllocator(int64_t capacity) : capacity_(capacity) {}

  int64_t address(int64_t start) const { return (start % capacity_ + capacity_) % capacity_; }

  /// Returns the region that was taken with this key, or null if it has been overwritten.
  Region* find(int64_t key) {
    const auto found = std::ranges::find(regions_, key, &Region::key);
    return found != regions_.end() ? &*found : nullptr;
  }

  /// Returns the next region, which evicts the oldest. Its LOAD must wait for `convs_to_await()`.
  Region& take(int64_t size, int64_t key = -1) {
    regions_.push_back({end_, key});
    end_ += size;
    for (; regions_.front().start < end_ - capacity_; regions_.pop_front()) {
      convs_to_await_ = std::max(convs_to_await_, regions_.front().free_after);
    }
    return regions_.back();
  }

  int64_t convs_to_await() const { return convs_to_await_; }

 private:
  int64_t capacity_;
  int64_t end_ = 0;
  int64_t convs_to_await_ = 0;
  std::deque<Region> regions_;
};

}  // namespace hexrun::fpga
