// Where a tensor's elements lie: in some buffer, with any stride on each axis.
//
// So a layout is only a choice of strides. A transpose or a slice is another view of the same
// buffer, and a part of a concatenation is written straight into the whole.
#pragma once

#include <numeric>
#include <optional>
#include <ranges>

#include "hexrun/sdk/loop_nest.hpp"

namespace hexrun::sdk {

/// A tensor's axes, from the outermost in memory to the innermost.
using Order = Axes;

inline Order row_major(size_t rank) {
  Order order(rank);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

/// Axis 1 goes innermost: NHWC, which convolutions read and write.
inline Order channels_last(size_t rank) {
  Order order = row_major(rank);
  if (rank > 2) {
    std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  }
  return order;
}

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

inline View View::dense(size_t buffer, Dims shape, const Order& order) {
  View view{buffer, 0, shape, Axes(shape.size())};
  int64_t stride = 1;
  for (const int64_t axis : order | std::views::reverse) {
    view.strides[axis] = stride;
    stride *= shape[axis];
  }
  return view;
}

inline Order View::order() const {
  Axes keys(shape.size());
  int64_t key = INT64_MAX;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    key = shape[axis] > 1 && strides[axis] != 0 ? std::abs(strides[axis]) : key;
    keys[axis] = key;
  }
  Order axes = row_major(shape.size());
  for (size_t next = 1; next < axes.size(); ++next) {  // An insertion sort, which is stable.
    for (size_t at = next; at > 0 && keys[axes[at - 1]] < keys[axes[at]]; --at) {
      std::swap(axes[at - 1], axes[at]);
    }
  }
  return axes;
}

inline bool View::follows(const Order& order) const {
  int64_t inner = 0;
  for (const int64_t axis : order | std::views::reverse) {
    if (shape[axis] > 1) {
      if (inner == 0 ? strides[axis] != 1 : strides[axis] <= inner) {
        return false;
      }
      inner = strides[axis];
    }
  }
  return true;
}

inline bool View::is_row_major() const {
  int64_t stride = 1;
  for (size_t axis = shape.size(); axis-- > 0; stride *= shape[axis]) {
    if (shape[axis] > 1 && strides[axis] != stride) {
      return false;
    }
  }
  return true;
}

inline View View::permuted(Dims axes) const {
  return {buffer, offset, sdk::permuted(shape, axes), sdk::permuted(strides, axes)};
}

inline View View::sliced(size_t axis, int64_t first, int64_t count, int64_t step) const {
  View part = *this;
  part.offset += first * strides[axis];
  part.shape[axis] = count;
  part.strides[axis] *= step;
  return part;
}

inline View View::broadcast_to(Dims target) const {
  return {buffer, offset, target, sdk::broadcast_strides(shape, strides, target.size())};
}

// Once axes that are contiguous with each other are merged, each new axis must lie within one.
inline std::optional<View> View::reshaped(Dims target) const {
  View view = dense(buffer, target, row_major(target.size()));
  view.offset = offset;
  if (size() == 0) {
    return view;
  }
  sdk::LoopNest<1> merged(shape, {strides});
  sdk::LoopNest<1>::Loop rest{1, {1}};
  for (size_t axis = target.size(); axis-- > 0;) {
    if (rest.count == 1 && target[axis] > 1) {
      rest = merged.take_innermost();
    }
    if (rest.count % target[axis] != 0) {
      return std::nullopt;
    }
    view.strides[axis] = rest.steps[0];
    rest = {rest.count / target[axis], {rest.steps[0] * target[axis]}};
  }
  return view;
}

}  // namespace hexrun::sdk
