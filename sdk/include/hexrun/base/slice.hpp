// Which elements `slice` and the gathers of `base` take, for their definitions and for backends.
#pragma once

#include "hexrun/tensor.hpp"

namespace hexrun::base {

/// An index from data. A negative one counts from the end, unless that is ruled out.
inline int64_t checked_index(int64_t index, int64_t extent, bool from_start_only = false) {
  require(index >= (from_start_only ? 0 : -extent) && index < extent, "the index ", index,
          " is out of range for an axis of ", extent);
  return index < 0 ? index + extent : index;
}

struct SliceAxis {
  int64_t first;
  int64_t step;
  int64_t count;
};

/// As in Python: negative bounds count from the end, and all are clamped.
inline SliceAxis slice_axis(int64_t extent, int64_t start, int64_t end, int64_t step) {
  require(step != 0, "the step is 0, but a slice needs a positive or a negative one");
  if (extent == 0) {
    return {0, 1, 0};
  }
  step = std::clamp(step, -extent, extent);
  const int64_t last = step > 0 ? extent : extent - 1;
  start = std::clamp<int64_t>(start < 0 ? start + extent : start, 0, last);
  end = std::clamp<int64_t>(end < 0 ? end + extent : end, step > 0 ? 0 : -1, last);
  const int64_t distance = step > 0 ? end - start : start - end;
  const int64_t count = distance > 0 ? (distance - 1) / std::abs(step) + 1 : 0;
  return {count > 0 ? start : 0, step, count};
}

/// Scales `strides` by the steps, and returns the offset of the slice's first element.
inline int64_t apply_slice(Dims shape, std::span<int64_t> strides, Dims axes,
                           const std::array<TensorView, 3>& starts_ends_steps) {
  int64_t offset = 0;
  for (size_t i = 0; i < axes.size(); ++i) {
    const auto bound = [&](size_t which) {
      return starts_ends_steps[which].elements<const int64_t>()[i];
    };
    const SliceAxis slice = slice_axis(shape[axes[i]], bound(0), bound(1), bound(2));
    offset += slice.first * strides[axes[i]];
    strides[axes[i]] *= slice.step;
  }
  return offset;
}

}  // namespace hexrun::base
