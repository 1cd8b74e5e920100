// Where a tensor's elements lie: in some buffer, with any stride on each axis.
//
// So a layout is only a choice of strides. A transpose or a slice is another view of the same
// buffer, and a part of a concatenation is written straight into the whole.
#pragma once

#include <optional>

#include "cpu/kernels.hpp"
#include "hexrun/sdk/loop_nest.hpp"

namespace hexrun::cpu {

using sdk::Axes;

/// A tensor's axes, from the outermost in memory to the innermost.
using Order = Axes;

Order row_major(size_t rank);

/// Axis 1 goes innermost: NHWC, which convolutions read and write.
Order channels_last(size_t rank);

struct View {
  /// Densely packed, from the start of a buffer.
  static View dense(size_t buffer, Dims shape, const Order& order);

  int64_t size() const { return count_elements(shape); }

  /// The order of its strides. Axes of extent 1 stay next to the axis before them.
  Order order() const;

  /// Whether it is laid out in that order with contiguous rows, perhaps with gaps between them.
  bool follows(const Order& order) const;

  /// Whether it is dense, with its axes in their own order.
  bool is_row_major() const;

  /// Whether neighbours along the axis are neighbours in memory.
  bool is_contiguous(size_t axis) const { return shape[axis] <= 1 || strides[axis] == 1; }

  View permuted(Dims axes) const;
  View sliced(size_t axis, int64_t first, int64_t count, int64_t step = 1) const;
  View broadcast_to(Dims target) const;

  /// The same elements in row-major order under another shape, unless that needs a copy.
  std::optional<View> reshaped(Dims target) const;

  bool operator==(const View&) const = default;

  size_t buffer = 0;
  int64_t offset = 0;
  Axes shape;
  Axes strides;
};

/// The buffers' addresses in one run.
class Frame {
 public:
  /// `scratch` has a row for each worker.
  Frame(std::span<std::byte* const> buffers, Rows scratch) : buffers_(buffers), scratch_(scratch) {}

  std::span<std::byte* const> buffers() const { return buffers_; }
  Frame with_buffers(std::span<std::byte* const> others) const { return {others, scratch_}; }

  template <class T>
  T* as(const View& view) const {
    return reinterpret_cast<T*>(buffers_[view.buffer]) + view.offset;
  }
  float* operator[](const View& view) const { return as<float>(view); }
  std::byte* bytes(const View& view, int64_t element_size) const {
    return buffers_[view.buffer] + view.offset * element_size;
  }

  /// The floats that `Planner::need_scratch` asked for. They last until the step ends.
  float* scratch(size_t worker) const {
    return scratch_.data + static_cast<int64_t>(worker) * scratch_.stride;
  }

 private:
  std::span<std::byte* const> buffers_;
  Rows scratch_;
};

}  // namespace hexrun::cpu
