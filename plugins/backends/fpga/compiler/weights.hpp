// Quantises and packs the weights of a convolution or a matmul as the engine reads them.
//
// A *word* is the 16 x 16 int8 weights of one step: 16 output channels by 16 input channels. The
// words of each output block are ordered [tap][input block], which is the order of the steps.
//
// Split-K: a sum whose weights or inputs do not fit the buffers is cut along its input channels.
// Each split writes its own int32 sums, and the host adds them.
#pragma once

#include "fpga/compiler/operators.hpp"
#include "fpga/driver/driver.hpp"
#include "fpga/driver/encoding.hpp"
#include "hexrun/sdk/blob.hpp"

namespace hexrun::fpga {

struct PackedWeights {
  /// The weights of one sweep: one phase of a transposed convolution, and one split of K. Most
  /// layers have a single slice.
  struct Slice {
    int64_t phase_y = 0;
    int64_t phase_x = 0;
    int64_t k_split = 0;
    Shape taps_y;
    Shape taps_x;
    std::vector<OutputBlock> blocks;
  };

  /// `fused_bias` is a matmul's bias, or null. With `uses_im2col` the weights are packed as those
  /// of a 1 x 1 convolution, whose input channels are the channels and taps of the real one.
  PackedWeights(Driver& driver, const base::Linear& layer, Value fused_bias, bool uses_im2col);

  /// Reads the sections that `save` has written for the same layer.
  PackedWeights(Driver& driver, const base::Linear& layer, bool uses_im2col, sdk::BlobReader& blob);

  void save(Driver& driver, sdk::BlobWriter writer) const;

  int64_t first_line() const { return static_cast<int64_t>(*memory) / kLineBytes; }

  std::vector<Slice> slices;
  int64_t k_splits = 1;

  // These two have an element for each output channel.
  std::vector<float> scales;
  std::vector<float> biases;

  /// Whether the model's own 8-bit weights were out of the array's range, and were quantised again.
  bool has_lost_precision = false;

  /// The weights' offset in the device's memory, where they stay as long as this lives.
  std::shared_ptr<const size_t> memory;

 private:
  /// Puts the words on the device. The blocks' lines count from the first of them until then.
  void store(Driver& driver, std::span<const int8_t> words);

  size_t bytes_ = 0;
};

}  // namespace hexrun::fpga
