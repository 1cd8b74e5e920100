// The host's share of a run: changing layouts, and finishing layers whose scales are not known.
#pragma once

#include "fpga/compiler/task.hpp"

namespace hexrun::fpga {

void dense_to_lines(const int8_t* dense, Layout layout, int8_t* lines);
void lines_to_dense(const int8_t* lines, Layout layout, int8_t* dense);

/// The input of a convolution, with each window as the channels of one position.
struct Unfolding {
  /// Padding is the zero of each of the task's images.
  void operator()(const int8_t* dense, const Task& task, int8_t* lines) const;

  Window window;
  int64_t channels;
  Grid from;
  Grid to;
};

/// Adds a raw task's parts, takes the input's zeros off, and scales them.
void sums_to_reals(const int8_t* lines, const Task& task, float* reals);

/// Adds a residual, if there is one, and clamps. Both operands are broadcast. A NaN stays.
void finish(const TensorView& input, const TensorView* residual, Bounds bounds,
            const TensorView& output);

}  // namespace hexrun::fpga
