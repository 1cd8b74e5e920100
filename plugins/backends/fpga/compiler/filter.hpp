// A product's weights as the engine reads them: in words of 16 x 16, for each block of 16 outputs.
#pragma once

#include "fpga/compiler/operators.hpp"
#include "fpga/driver/driver.hpp"

namespace hexrun::fpga {

constexpr int64_t blocks_in(int64_t channels) { return divide_up(channels, hxr::kLanes); }

constexpr bool is_same(Range a, Range b) { return a.begin == b.begin && a.end == b.end; }

/// What one block of output channels reads. A grouped or depthwise one reads few input blocks.
struct Block {
  Range inputs;
  int64_t weights = 0;  ///< Their first line in the device's memory.
  std::array<int32_t, hxr::kLanes> weight_sums{};
};

struct Filter {
  /// The weights of one phase of a transposed convolution, and of one part of a sum that is too
  /// long for the buffers. Most filters have one slice.
  struct Slice {
    int64_t phase_y = 0;
    int64_t phase_x = 0;
    int64_t part = 0;
    Shape taps_y;
    Shape taps_x;
    std::vector<Block> blocks;
  };

  /// `dense_bias` may be null. If it `unfolds`, each window of its input is one pixel.
  Filter(Driver& driver, Node product, Value dense_bias, bool unfolds);

  std::vector<Slice> slices;
  int64_t parts = 1;
  std::vector<float> scales;  ///< Of each output channel's weights.
  std::vector<float> biases;
  bool has_lost_precision = false;  ///< The model's own bytes had to be quantised again.
  std::shared_ptr<const size_t> memory;
};

}  // namespace hexrun::fpga
