// A layer at one set of shapes, as the sweeps that the engine runs for it.
#pragma once

#include "common/table.hpp"
#include "fpga/compiler/fusion.hpp"

namespace hexrun::fpga {

struct Workload {
  /// `input` and `output` are the shapes of the layer's head node.
  Workload(const Layer& source, Dims input, Dims output, Dims pads);

  /// Makes a copy, on which a layer with no window can hang its residual, clamp or requantisation.
  Workload(const Layer& source, BlockedLayout layout);

  /// Returns the quantisation of one sample of the input: an image, or a row of a matrix.
  Quantization input_of(int64_t sample) const {
    return measured ? (*measured)[sample] : *input_quantization;
  }

  /// Zero-point compensation is sum -= input_zero * factor, and this returns the factor. It is the
  /// sum of the channel's weights, or a pooling's count of terms. Padding holds the zero point too.
  int64_t zero_point_factor(const Sweep& sweep, int64_t channel) const;

  /// A channel's real result is its compensated sum * scale_of(channel) + bias_of(channel).
  double scale_of(int64_t channel, int64_t sample = 0) const;
  double bias_of(int64_t channel) const;

  /// Returns whether the engine can finish the layer by itself, with these scales.
  bool can_requantize(const Requantization& wanted) const;

  /// int32 sums take four lines where int8 results take one, and each split of K has its own.
  int64_t lines_per_position() const { return requantization ? 1 : 4; }
  int64_t output_lines() const { return k_splits * output_layout.lines() * lines_per_position(); }

  const Layer* layer;
  const char* name = "copy";  ///< The profile shows this as the kernel.
  hxr::Mode mode = hxr::kModeMax;
  BlockedLayout input_layout;
  BlockedLayout output_layout;
  Grid input_grid;
  Grid output_grid;
  int64_t k_splits = 1;
  int64_t divisor = 1;  ///< An average pooling divides its sums by this.
  std::vector<Sweep> sweeps;

  // The planner sets the rest. The buffers are handles in its arena.
  std::shared_ptr<const Quantization> input_quantization;

  /// Under dynamic quantisation, this replaces `input_quantization` with one for each sample.
  std::shared_ptr<const base::Table<Quantization>> measured;

  std::optional<Requantization> requantization;  ///< With none, the engine writes int32 sums.
  size_t input_buffer = 0;
  size_t output_buffer = 0;
  std::optional<size_t> residual_buffer;
};

}  // namespace hexrun::fpga
