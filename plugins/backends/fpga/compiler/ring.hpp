// Hands out an on-chip buffer in a circle, so that loads run as far ahead as its size allows.
#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>

namespace hexrun::fpga {

class Ring {
 public:
  struct Region {
    int64_t start;  ///< It does not wrap around.
    int64_t key;
    int64_t loaded_after = 0;  ///< So many loads.
    int64_t free_after = 0;    ///< So many convs.
  };

  explicit Ring(int64_t capacity) : capacity_(capacity) {}

  int64_t address(int64_t start) const { return (start % capacity_ + capacity_) % capacity_; }

  /// Null if it has been overwritten.
  Region* find(int64_t key) {
    const auto found = std::ranges::find(regions_, key, &Region::key);
    return found != regions_.end() ? &*found : nullptr;
  }

  /// Its load must wait for `convs_to_await()`.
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
