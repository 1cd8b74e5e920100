// Cuts a loop nest into two-dimensional blocks, each a task's worth, for work that memory bounds.
#pragma once

#include "cpu/kernels.hpp"
#include "cpu/plan/view.hpp"
#include "hexrun/base/window.hpp"

namespace hexrun::cpu {

using base::divide_up;
using base::Range;

/// A task of this many elements takes a few microseconds, and stays in the second-level cache.
inline constexpr int64_t kTaskElements = 16384;

/// One of `parts` nearly equal parts of `count` items.
inline Range part_of(int64_t count, int64_t part, int64_t parts) {
  return {part * count / parts, (part + 1) * count / parts};
}

/// Calls `visit(items, worker)` on the host's threads, with up to `most` items and at least one.
template <class Visit>
void parallel_for_ranges(int64_t count, int64_t most, const Visit& visit) {
  const int64_t tasks = divide_up(count, std::max<int64_t>(most, 1));
  sdk::parallel_for(
      tasks, [&](int64_t task, size_t worker) { visit(part_of(count, task, tasks), worker); });
}

/// The loops over some views of one shape, in `order`.
template <size_t Operands>
sdk::LoopNest<Operands> loops_over(const std::array<View, Operands>& views, const Order& order) {
  std::array<Axes, Operands> strides;
  std::ranges::transform(views, strides.begin(),
                         [&](const View& view) { return sdk::permuted(view.strides, order); });
  return {sdk::permuted(views[0].shape, order), strides};
}

template <size_t Operands>
class Blocks {
 public:
  using Nest = sdk::LoopNest<Operands>;
  using Loop = typename Nest::Loop;

  /// The rows and columns are the two innermost loops.
  explicit Blocks(Nest nest) : outer_(std::move(nest)) {
    columns_ = outer_.take_innermost();
    rows_ = outer_.take_innermost();
    cut(kTaskElements);
  }

  /// `rows` and `columns` have been taken from the nest.
  Blocks(Nest outer, Loop rows, Loop columns, int64_t widest)
      : outer_(std::move(outer)), rows_(rows), columns_(columns) {
    cut(widest);
  }

  const Loop& rows() const { return rows_; }
  const Loop& columns() const { return columns_; }

  /// Calls `visit(offsets, extent)` for each block, on the host's threads.
  template <class Visit>
  void parallel_for_each(const Visit& visit) const {
    const int64_t across = divide_up(columns_.count, size_.columns);
    const int64_t down = divide_up(rows_.count, size_.rows);
    const int64_t blocks = outer_.count() * down * across;
    const int64_t per_task = std::max<int64_t>(kTaskElements / (size_.rows * size_.columns), 1);
    sdk::parallel_for(divide_up(blocks, per_task), [&](int64_t task, size_t) {
      for (int64_t i = task * per_task; i < std::min((task + 1) * per_task, blocks); ++i) {
        const int64_t row = i / across % down * size_.rows;
        const int64_t column = i % across * size_.columns;
        auto at = outer_.offsets(i / across / down);
        for (size_t operand = 0; operand < Operands; ++operand) {
          at[operand] += row * rows_.steps[operand] + column * columns_.steps[operand];
        }
        visit(at, Extent{std::min(size_.rows, rows_.count - row),
                         std::min(size_.columns, columns_.count - column)});
      }
    });
  }

 private:
  void cut(int64_t widest) {
    size_.columns = std::clamp<int64_t>(columns_.count, 1, widest);
    size_.rows = std::clamp<int64_t>(rows_.count, 1, divide_up(kTaskElements, size_.columns));
  }

  Nest outer_;
  Loop rows_;
  Loop columns_;
  Extent size_{};
};

}  // namespace hexrun::cpu
