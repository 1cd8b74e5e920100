// A small cache that forgets what was used longest ago, and the keys that it is searched by.
#pragma once

#include <list>
#include <memory>
#include <string>

#include "hexrun/tensor.hpp"

namespace hexrun::core {

class Key {
 public:
  void add_type(const TensorView& tensor) {
    add(&tensor.dtype, sizeof tensor.dtype);
    add(&tensor.rank, sizeof tensor.rank);
  }

  void add_shape(const TensorView& tensor) {
    add_type(tensor);
    add(tensor.dims, tensor.shape().size_bytes());
  }

  void add_elements(const TensorView& tensor) { add(tensor.data, tensor.bytes()); }

  void add_plain(const auto& value) { add(&value, sizeof value); }
  void add_text(std::string_view text) {
    add_plain(text.size());
    bytes_ += text;
  }

  auto operator<=>(const Key&) const = default;

 private:
  void add(const void* bytes, size_t size) { bytes_.append(static_cast<const char*>(bytes), size); }

  std::string bytes_;
};

template <class Entry>
class LruCache {
 public:
  explicit LruCache(size_t capacity) : capacity_(capacity) {}

  /// The entry for `key`, from `make()` if there is none. If that throws, nothing is added.
  template <class Make>
  std::shared_ptr<Entry> get(Key key, const Make& make) {
    const auto found = std::ranges::find(entries_, key, &Slot::first);
    if (found != entries_.end()) {
      entries_.splice(entries_.begin(), entries_, found);
    } else {
      entries_.emplace_front(std::move(key), make());
      entries_.resize(std::min(entries_.size(), capacity_));
    }
    return entries_.front().second;
  }

 private:
  using Slot = std::pair<Key, std::shared_ptr<Entry>>;

  size_t capacity_;
  std::list<Slot> entries_;  ///< The most recent first.
};

}  // namespace hexrun::core
