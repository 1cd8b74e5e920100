// Walks several strided views of one shape in two-dimensional blocks, for work that memory bounds:
// copies, conversions and elementwise functions. Each block is one call of a micro-kernel.
#pragma once

#include "cpu/runtime/cancellation.hpp"
#include "cpu/runtime/image.hpp"
#include "cpu/runtime/work.hpp"

namespace hexrun::cpu {

/// The loop nest over some views of one shape, with the axes in `order`.
template <size_t Operands>
sdk::LoopNest<Operands> loops_over(const std::array<View, Operands>& views, const Order& order) {
  std::array<Axes, Operands> strides;
  std::ranges::transform(views, strides.begin(),
                         [&](const View& view) { return sdk::permuted(view.strides, order); });
  return {sdk::permuted(views[0].shape, order), strides};
}

/// One block, in each of the operands.
template <size_t Operands>
struct Block {
  using Offsets = std::array<int64_t, Operands>;

  /// The operand's rows, whose elements are `column_strides[operand]` apart.
  template <class T>
  RowsOf<T> rows(size_t operand) const {
    const Pointer first = frame.buffers()[buffers[operand]] + offsets[operand];
    return {first.as<T>(), row_strides[operand]};
  }

  StridedOf<void> strided(size_t operand) const {
    return {rows<void>(operand).data, row_strides[operand], column_strides[operand]};
  }

  const Frame& frame;
  const std::array<size_t, Operands>& buffers;
  const Offsets& row_strides;
  const Offsets& column_strides;
  Offsets offsets;
  Extent extent;
};

/// Numbers the blocks of some views of one shape, in the memory order of the last view.
template <size_t Operands>
class BlockGrid {
 public:
  using Nest = sdk::LoopNest<Operands>;

  /// The rows and columns are the two innermost loops, unless the first view is to be transposed.
  explicit BlockGrid(const std::array<View, Operands>& views)
      : outer_(loops_over(views, views.back().order())), columns_(outer_.take_innermost()) {
    // A transpose reads this many rows at once, whose cache lines must last until they are used up.
    // It reads more if they are short.
    constexpr int64_t kTransposedColumns = 64;
    const auto loops = outer_.loops();
    const auto contiguous = std::ranges::find(loops, 1, [](auto& loop) { return loop.steps[0]; });
    const bool transposes = columns_.steps[0] > 1 && contiguous != loops.end();
    rows_ = transposes ? outer_.take(contiguous - loops.begin()) : outer_.take_innermost();
    const int64_t widest =
        transposes
            ? std::max(kTransposedColumns, kTaskElements / 4 / std::max<int64_t>(rows_.count, 1))
            : kTaskElements;
    size_.columns = std::clamp<int64_t>(columns_.count, 1, widest);
    size_.rows = std::clamp<int64_t>(rows_.count, 1, divide_up(kTaskElements, size_.columns));
    count_ = {divide_up(rows_.count, size_.rows), divide_up(columns_.count, size_.columns)};
    std::ranges::transform(views, buffers_.begin(), &View::buffer);
    std::ranges::transform(views, offsets_.begin(), &View::offset);
  }

  int64_t count() const { return outer_.count() * count_.rows * count_.columns; }
  int64_t blocks_per_task() const { return kTaskElements / (size_.rows * size_.columns); }

  Block<Operands> at(const Frame& frame, int64_t index) const {
    const int64_t row = index / count_.columns % count_.rows * size_.rows;
    const int64_t column = index % count_.columns * size_.columns;
    auto offsets = outer_.offsets(index / count_.columns / count_.rows);
    for (size_t i = 0; i < Operands; ++i) {
      offsets[i] += offsets_[i] + row * rows_.steps[i] + column * columns_.steps[i];
    }
    const Extent extent{std::min(size_.rows, rows_.count - row),
                        std::min(size_.columns, columns_.count - column)};
    return {frame, buffers_, rows_.steps, columns_.steps, offsets, extent};
  }

 private:
  Nest outer_;
  typename Nest::Loop columns_;
  typename Nest::Loop rows_;
  Extent size_{};   ///< The size of a whole block.
  Extent count_{};  ///< The number of blocks along the rows and the columns.
  std::array<size_t, Operands> buffers_{};
  typename Nest::Offsets offsets_{};
};

/// Calls `kernel(block)` for each block of some views of one shape, of which the last is written.
template <size_t Operands, class Kernel>
class BlockLoop : public RowWork {
 public:
  BlockLoop(std::array<View, Operands> views, Kernel kernel)
      : kernel_(std::move(kernel)), whole_(views) {
    if (views[0].shape.size() == kImageRank) {
      for (size_t i = 0; i < Operands; ++i) {
        image_strides_[i] = views[i].strides[kBatch];
        row_strides_[i] = views[i].strides[kHeight];
        views[i].shape[kBatch] = 1;
        views[i].shape[kHeight] = 1;
      }
      one_row_.emplace(views);
    }
  }

  void run(const Frame& frame) const override {
    parallel_for_ranges(whole_.count(), whole_.blocks_per_task(), [&](Range blocks, size_t) {
      for (int64_t index = blocks.begin; index < blocks.end; ++index) {
        kernel_(whole_.at(frame, index));
      }
    });
  }

  void run_rows(const Frame& frame, int64_t image, Range rows, size_t /*thread*/) const override {
    for (int64_t y = rows.begin; y < rows.end; ++y) {
      for (int64_t index = 0; one_row_ && index < one_row_->count(); ++index) {
        Block<Operands> block = one_row_->at(frame, index);
        for (size_t i = 0; i < Operands; ++i) {
          block.offsets[i] += image * image_strides_[i] + y * row_strides_[i];
        }
        kernel_(block);
        poll_cancellation(block.extent.rows * block.extent.columns);
      }
    }
  }

 private:
  Kernel kernel_;
  BlockGrid<Operands> whole_;

  // These three are set only if the views are images.
  std::optional<BlockGrid<Operands>> one_row_;
  std::array<int64_t, Operands> image_strides_{};
  std::array<int64_t, Operands> row_strides_{};
};

template <size_t Operands, class Kernel>
RowWorkPointer block_loop(const std::array<View, Operands>& views, Kernel kernel) {
  return std::make_shared<BlockLoop<Operands, Kernel>>(views, std::move(kernel));
}

}  // namespace hexrun::cpu
