// Looks for cancellation now and then, in a loop whose steps may be tiny or huge.
#pragma once

#include "hexrun/sdk/host.hpp"
#include "hexrun/sdk/loop_nest.hpp"

namespace hexrun::base {

/// Its functions throw if the run is cancelled. Each task or worker needs its own.
class Pacer {
 public:
  /// `work` counts elements.
  void stop_if_cancelled_before(int64_t work) {
    work_ += work;
    if (work_ >= kBetweenPolls) {
      work_ = 0;
      sdk::stop_if_cancelled();
    }
  }

  /// Calls `visit(begin, end)` for each stretch of the indices below `count`.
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

  /// Calls `visit(offsets)` for each iteration of a nest, in order.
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

  void copy(const void* from, size_t bytes, void* to) {
    for_each_stretch(static_cast<int64_t>(bytes), [&](int64_t begin, int64_t end) {
      std::copy_n(static_cast<const std::byte*>(from) + begin, end - begin,
                  static_cast<std::byte*>(to) + begin);
    });
  }

 private:
  static constexpr int64_t kBetweenPolls = 1 << 18;

  int64_t work_ = 0;
};

}  // namespace hexrun::base
