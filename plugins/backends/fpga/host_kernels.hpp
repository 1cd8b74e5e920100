// The host's share of a run: changing layouts, im2col, and finishing the layers that the engine
// cannot requantise.
#pragma once

#include "fpga/compiler/workload.hpp"

namespace hexrun::fpga {

void dense_to_blocked(const int8_t* dense, BlockedLayout layout, int8_t* lines);
void blocked_to_dense(const int8_t* lines, BlockedLayout layout, int8_t* dense);

/// im2col: writes each window of a convolution's input as the channels of one position, in the
/// order [channel][tap]. The convolution is then a 1 x 1 one, which is a GEMM.
struct Im2col {
  /// The padding of each image is that image's zero point.
  void operator()(const int8_t* dense, const Workload& workload, int8_t* lines) const;

  Window2d window;
  int64_t channels;
  Grid from;
  Grid to;
};

/// Turns a workload's int32 sums into dense floats:
/// y = (the sum over the splits of K - input_zero * zero_point_factor) * scale + bias.
void dequantize_sums(const int8_t* lines, const Workload& workload, float* floats);

/// Adds a residual, if there is one, and clamps. Both operands are broadcast. A NaN stays.
void add_and_clamp(const TensorView& input, const TensorView* residual, Clamp clamp,
                   const TensorView& output);

}  // namespace hexrun::fpga
