// The small value types in which micro-kernels take their operands. Sizes and strides count
// elements, never bytes.
#pragma once

#include <cstdint>
#include <limits>

namespace hexrun::cpu {

inline constexpr float kInfinity = std::numeric_limits<float>::infinity();

/// A matrix whose rows are contiguous, and `stride` elements apart. `Element` is `void` where
/// something else, such as a row of the GEMM table, states the type.
template <class Element>
struct RowsOf {
  operator RowsOf<const Element>() const { return {data, stride}; }

  Element* data = nullptr;
  int64_t stride = 0;
};

using Rows = RowsOf<float>;
using ConstRows = RowsOf<const float>;

/// A matrix with any strides. A stride of 0 repeats a row or a column.
template <class Void>
struct StridedOf {
  Void* data;
  int64_t row_stride;
  int64_t column_stride;
};

struct Extent {
  int64_t rows;
  int64_t columns;
};

/// The activation that a micro-kernel applies in registers, as it stores its results. ReLU is
/// `{0, kInfinity}`, and the default changes nothing. A NaN passes through.
struct Clamp {
  float min = -kInfinity;
  float max = kInfinity;
};

}  // namespace hexrun::cpu
