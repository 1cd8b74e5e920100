// Rate-limited cancellation checks for long loops.
//
// Asking the host on every iteration would be slow, and asking once per outer loop could overrun a
// deadline. A `Pacer` counts the elements that a loop has processed, and asks after every 2^18.
#pragma once

#include "hexrun/sdk/host.hpp"
#include "hexrun/sdk/loop_nest.hpp"

namespace hexrun::base {

/// Every member function throws if the run is cancelled. A pacer is not thread-safe, so each task
/// or worker needs its own.
class Pacer {
 public:
  /// Call this before a step that processes about `work` elements.
  void stop_if_cancelled_before(int64_t work) {
    work_ += work;
    if (work_ >= kBetweenPolls) {
      work_ = 0;
      sdk::stop_if_cancelled();
    }
  }

  /// Cuts [0, `count`) into chunks of at most 2^18 indices, and calls `visit(begin, end)` on each.
  template <class Visit>
  void for_each_stretch(int64_t count, const Visit& visit) {
    for (int64_t begin = 0; begin < count; begin += kBetweenPolls) {
      const int64_t end = std::min(begin + kBetweenPolls, count);
      stop_if_cancelled_before(end - begin);
      visit(begin, end);
    }
  }

  /// Calls `visit(index)` for each index below `count`.
  template <class Visit>
  void for_each(int64_t count, const Visit& visit) {
    for_each_stretch(count, [&](int64_t begin, int64_t end) {
      for (int64_t index = begin; index < end; ++index) {
        visit(index);
      }
    });
  }

  /// Calls `visit(offsets)` for each iteration of a loop nest, in row-major order.
  template <size_t Operands, class Visit>
  void for_each(sdk::LoopNest<Operands> nest, const Visit& visit) {
    const auto row = nest.take_innermost();
    for (int64_t index = 0, rows = row.count > 0 ? nest.count() : 0; index < rows; ++index) {
      auto at = nest.offsets(index);
      for_each(row.count, [&](int64_t) {
        visit(at);
        std::ranges::transform(at, row.steps, at.begin(), std::plus());
      });
    }
  }

  /// Works like `memcpy`, but can be cancelled.
  void copy(const void* from, size_t bytes, void* to) {
    for_each_stretch(static_cast<int64_t>(bytes), [&](int64_t begin, int64_t end) {
      std::copy_n(static_cast<const std::byte*>(from) + begin, end - begin,
                  static_cast<std::byte*>(to) + begin);
    });
  }

 private:
  /// The number of elements between two checks: about a millisecond of scalar work.
  static constexpr int64_t kBetweenPolls = 1 << 18;

  int64_t work_ = 0;
};

}  // namespace hexrun::base
