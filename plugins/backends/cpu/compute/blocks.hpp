// Cuts work that memory bounds into two-dimensional blocks, each a task's worth.
#pragma once

#include "cpu/compute/image.hpp"
#include "cpu/pace.hpp"
#include "cpu/plan/planner.hpp"

namespace hexrun::cpu {

/// A task of this many elements takes a few microseconds, and stays in the second-level cache.
inline constexpr int64_t kTaskElements = 16384;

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
struct Block {
  using Offsets = std::array<int64_t, Operands>;

  template <class T = float>
  RowsOf<T> rows(size_t operand) const {
    return {reinterpret_cast<T*>(frame.buffers()[buffers[operand]]) + at[operand], down[operand]};
  }

  const Frame& frame;
  const std::array<size_t, Operands>& buffers;
  const Offsets& down;
  const Offsets& across;
  Offsets at;
  Extent extent;
};

/// The blocks of some views of one shape, in the order of the last.
template <size_t Operands>
class Blocks {
 public:
  using Nest = sdk::LoopNest<Operands>;

  /// The rows and columns are the two innermost loops, unless the first view is to be transposed.
  explicit Blocks(const std::array<View, Operands>& views)
      : outer_(loops_over(views, views.back().order())), columns_(outer_.take_innermost()) {
    // A transpose reads this many rows at once, whose cache lines must last until they are used up.
    constexpr int64_t kTransposedColumns = 64;
    const auto loops = outer_.loops();
    const auto along = std::ranges::find(loops, 1, [](auto& loop) { return loop.steps[0]; });
    const bool transposes = columns_.steps[0] > 1 && along != loops.end();
    rows_ = transposes ? outer_.take(along - loops.begin()) : outer_.take_innermost();
    size_.columns =
        std::clamp<int64_t>(columns_.count, 1, transposes ? kTransposedColumns : kTaskElements);
    size_.rows = std::clamp<int64_t>(rows_.count, 1, divide_up(kTaskElements, size_.columns));
    count_ = {divide_up(rows_.count, size_.rows), divide_up(columns_.count, size_.columns)};
    std::ranges::transform(views, buffers_.begin(), &View::buffer);
    std::ranges::transform(views, offsets_.begin(), &View::offset);
  }

  int64_t count() const { return outer_.count() * count_.rows * count_.columns; }
  int64_t per_task() const { return kTaskElements / (size_.rows * size_.columns); }

  Block<Operands> at(const Frame& frame, int64_t index) const {
    const int64_t row = index / count_.columns % count_.rows * size_.rows;
    const int64_t column = index % count_.columns * size_.columns;
    auto at = outer_.offsets(index / count_.columns / count_.rows);
    for (size_t i = 0; i < Operands; ++i) {
      at[i] += offsets_[i] + row * rows_.steps[i] + column * columns_.steps[i];
    }
    return {frame,
            buffers_,
            rows_.steps,
            columns_.steps,
            at,
            {std::min(size_.rows, rows_.count - row),
             std::min(size_.columns, columns_.count - column)}};
  }

 private:
  Nest outer_;
  typename Nest::Loop columns_;
  typename Nest::Loop rows_;
  Extent size_{};
  Extent count_{};
  std::array<size_t, Operands> buffers_{};
  typename Nest::Offsets offsets_{};
};

/// Calls `kernel(block)` for each block of some views of one shape, of which the last is written.
template <size_t Operands, class Kernel>
class BlockPass : public RowPass {
 public:
  BlockPass(std::array<View, Operands> views, Kernel kernel)
      : kernel_(std::move(kernel)), whole_(views) {
    if (views[0].shape.size() == kImageRank) {
      for (size_t i = 0; i < Operands; ++i) {
        steps_[i] = {views[i].strides[kBatch], views[i].strides[kHeight]};
        views[i].shape[kBatch] = views[i].shape[kHeight] = 1;
      }
      one_row_.emplace(views);
    }
  }

  void run(const Frame& frame) const override {
    parallel_for_ranges(whole_.count(), whole_.per_task(), [&](Range blocks, size_t) {
      for (int64_t index = blocks.begin; index < blocks.end; ++index) {
        kernel_(whole_.at(frame, index));
      }
    });
  }

  void run_rows(const Frame& frame, int64_t image, Range rows, size_t /*worker*/) const override {
    for (int64_t y = rows.begin; y < rows.end; ++y) {
      for (int64_t index = 0; one_row_ && index < one_row_->count(); ++index) {
        Block<Operands> block = one_row_->at(frame, index);
        for (size_t i = 0; i < Operands; ++i) {
          block.at[i] += image * steps_[i].first + y * steps_[i].second;
        }
        kernel_(block);
        pace(block.extent.rows * block.extent.columns);
      }
    }
  }

 private:
  Kernel kernel_;
  Blocks<Operands> whole_;
  std::optional<Blocks<Operands>> one_row_;
  std::array<std::pair<int64_t, int64_t>, Operands> steps_{};  ///< Between images, and rows.
};

template <size_t Operands, class Kernel>
RowPassPointer block_pass(const std::array<View, Operands>& views, Kernel kernel) {
  return std::make_shared<BlockPass<Operands, Kernel>>(views, std::move(kernel));
}

}  // namespace hexrun::cpu
