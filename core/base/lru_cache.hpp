// A small cache that evicts the least recently used entry. A search is linear.
#pragma once

#include <list>
#include <memory>

#include "base/cache_key.hpp"

namespace hexrun::core {

template <class Entry>
class LruCache {
 public:
  explicit LruCache(size_t capacity) : capacity_(capacity) {}

  /// The entry for `key`, from `make()` if there is none. If that throws, nothing is added.
  template <class Make>
  std::shared_ptr<Entry> get(CacheKey key, const Make& make) {
    const auto found = std::ranges::find(entries_, key, &Slot::first);
    if (found != entries_.end()) {
      entries_.splice(entries_.begin(), entries_, found);
    } else {
      entries_.emplace_front(std::move(key), make());
      entries_.resize(std::min(entries_.size(), capacity_));
    }
    return entries_.front().second;
  }

  /// Removes the entry that `get` gave last.
  void forget_latest() { entries_.pop_front(); }

 private:
  using Slot = std::pair<CacheKey, std::shared_ptr<Entry>>;

  size_t capacity_;
  std::list<Slot> entries_;  ///< The most recent first.
};

}  // namespace hexrun::core
