// Addresses a dense tensor as a set of lines along one axis, for the kernels that scan or search
// it.
#pragma once

#include "hexrun/tensor.hpp"

namespace hexrun::base {

struct AxisLines {
  AxisLines(int64_t axis, const TensorView& tensor)
      : length(tensor.dims[axis]),
        step(count_elements(tensor.shape().subspan(axis + 1))),
        count(length > 0 ? tensor.size() / length : 0) {}

  /// Returns the offset in the tensor of one element of one line.
  int64_t at(int64_t line, int64_t index) const {
    return (line / step * length + index) * step + line % step;
  }

  int64_t length;  ///< The number of elements in a line.
  int64_t step;    ///< The distance between neighbours in a line.
  int64_t count;   ///< The number of lines.
};

}  // namespace hexrun::base
