#include "fpga/compiler/workload.hpp"

#include "hexrun/base/phases.hpp"

namespace hexrun::fpga {
namespace {

/// In a pooling or a copy, each block of the output reads only the same block of the input.
std::vector<OutputBlock> own_blocks(int64_t channels) {
  std::vector<OutputBlock> blocks;
  for (int64_t index = 0; index < blocks_in(channels); ++index) {
    blocks.push_back({.inputs = {index, index + 1}});
  }
  return blocks;
}

Grid one_row(int64_t positions) { return {1, 1, positions}; }

/// A phase that no tap reaches still gets one tap, whose weights are zeros.
SweepAxis phase_axis(const WindowAxis& axis, const Shape& taps, int64_t phase, int64_t extent) {
  base::PhaseAxis own(axis, taps, phase, extent);
  own.window.size = std::max<int64_t>(own.window.size, 1);
  return {own.window, own.count, own.first, axis.stride};
}

const char* kernel_name(const Layer& layer) {
  const auto conv = base::as<base::Conv>(layer.head());
  if (!conv) {
    return "matmul";
  }
  if (conv->is_transposed()) {
    return "conv by phases";
  }
  return conv->groups() > 1 && conv->weights().shape()[1] == 1 ? "depthwise" : "conv";
}

/// A matmul, and a convolution after im2col, are 1 x 1 convolutions. Those see all their images as
/// one long row, which makes longer tiles.
void plan_gemm(Workload& workload, Window2d window) {
  const Layer& layer = *workload.layer;
  workload.name = kernel_name(layer);
  workload.mode = hxr::kModeProduct;
  workload.k_splits = layer.weights->k_splits;
  if (layer.uses_im2col) {
    workload.input_layout = {workload.output_layout.outer,
                             workload.input_layout.channels * window.taps(),
                             workload.output_layout.inner};
    window = {};
  }
  if (window.y.is_pointwise() && window.x.is_pointwise()) {
    workload.input_grid = workload.output_grid = one_row(workload.output_layout.positions());
  }
  const Grid& grid = workload.output_grid;
  for (const PackedWeights::Slice& slice : layer.weights->slices) {
    Sweep sweep{{window.y, grid.height}, {window.x, grid.width}, slice.k_split, slice.blocks};
    if (layer.kind == LayerKind::kConvTranspose) {
      sweep.y = phase_axis(window.y, slice.taps_y, slice.phase_y, grid.height);
      sweep.x = phase_axis(window.x, slice.taps_x, slice.phase_x, grid.width);
    }
    workload.sweeps.push_back(std::move(sweep));
  }
}

/// Each image counts as one row, whose sum is split (split-K) if the row overfills the buffer.
void plan_global_pool(Workload& workload) {
  const auto [images, channels, pixels] = workload.input_layout;
  constexpr int64_t kMaxPixels = hxr::kActivationLines / 2;
  workload.name = "global average";
  workload.mode = hxr::kModeSum;
  workload.input_grid = {1, images, pixels};
  workload.output_grid = {1, images, 1};
  workload.divisor = pixels;
  workload.k_splits = divide_up(pixels, kMaxPixels);
  for (int64_t k_split = 0; k_split < workload.k_splits; ++k_split) {
    const WindowAxis along{.size = std::min(kMaxPixels, pixels - k_split * kMaxPixels),
                           .before = -k_split * kMaxPixels};
    workload.sweeps.push_back({{{}, images}, {along, 1}, k_split, own_blocks(channels)});
  }
}

}  // namespace

Workload::Workload(const Layer& source, Dims input, Dims output, Dims pads)
    : layer(&source),
      input_layout(source.kind == LayerKind::kMatMul ? BlockedLayout::of_rows(input)
                                                     : BlockedLayout::of_images(input)),
      output_layout(source.kind == LayerKind::kMatMul ? BlockedLayout::of_rows(output)
                                                      : BlockedLayout::of_images(output)),
      input_grid(Grid::of_images(input)),
      output_grid(Grid::of_images(output)) {
  const Window2d window = window_of(source.head(), pads);
  if (has_weights(source.kind)) {
    plan_gemm(*this, window);
    return;
  }
  if (source.kind == LayerKind::kGlobalPool) {
    plan_global_pool(*this);
    return;
  }
  name = "max pool";
  if (source.kind == LayerKind::kAveragePool) {
    name = "average pool";
    mode = hxr::kModeSum;
    divisor = window.taps();
  }
  sweeps.push_back({{window.y, output_grid.height},
                    {window.x, output_grid.width},
                    0,
                    own_blocks(input_layout.channels)});
}

Workload::Workload(const Layer& source, BlockedLayout layout)
    : layer(&source),
      input_layout(layout),
      output_layout(layout),
      input_grid(one_row(layout.positions())),
      output_grid(input_grid) {
  sweeps.push_back({{{}, 1}, {{}, layout.positions()}, 0, own_blocks(layout.channels)});
}

int64_t Workload::zero_point_factor(const Sweep& sweep, int64_t channel) const {
  if (mode == hxr::kModeProduct) {
    return sweep.blocks[channel / hxr::kLanes].weight_sums[channel % hxr::kLanes];
  }
  return mode == hxr::kModeSum ? sweep.taps() : 1;
}

double Workload::scale_of(int64_t channel, int64_t sample) const {
  const double of_weights = layer->weights ? layer->weights->scales[channel] : 1;
  return of_weights * input_of(sample).scale / static_cast<double>(divisor);
}

double Workload::bias_of(int64_t channel) const {
  return layer->weights ? layer->weights->biases[channel] : 0;
}

bool Workload::can_requantize(const Requantization& wanted) const {
  for (int64_t channel = 0; channel < output_layout.channels; ++channel) {
    if (!wanted.channel(scale_of(channel), bias_of(channel))) {
      return false;
    }
  }
  return k_splits == 1;
}

}  // namespace hexrun::fpga
