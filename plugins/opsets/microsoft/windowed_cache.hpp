// A KV cache of a fixed capacity C, which holds at least the last W tokens of each sequence, from
// its first row on. When it is full, it drops the oldest C - W + 1 tokens at once.
#pragma once

#include "operands.hpp"

namespace hexrun::microsoft {

class WindowedCache {
 public:
  /// A past that is shorter than the window, as a stream's first state is, grows to its size.
  WindowedCache(const Term& past, int64_t window)
      : capacity_(past.extent(2).with("max", past.count(window))),
        dropped_at_once_(capacity_ - past.count(window - 1)) {}

  const Term& capacity() const { return capacity_; }

  /// How many tokens of sequences with those lengths are no longer held.
  Term dropped(const Term& lengths) const {
    const Term excess = (lengths - capacity_).with("max", 0);
    return (excess + dropped_at_once_ - 1) / dropped_at_once_ * dropped_at_once_;
  }

  /// The rows[batch, capacity] that stay, when the sequences grow from `before` to `after` tokens.
  Term kept_rows(const Term& before, const Term& after) const {
    return (dropped(after) - dropped(before)).unsqueezed({1}) + capacity_.apply("iota");
  }

 private:
  Term capacity_;
  Term dropped_at_once_;
};

}  // namespace hexrun::microsoft
