#include "fpga/compiler/task.hpp"

#include "hexrun/base/phases.hpp"

namespace hexrun::fpga {
namespace {

/// With no weights, each block of the output comes from the same one of the input.
std::vector<Block> own_blocks(int64_t channels) {
  std::vector<Block> blocks;
  for (int64_t index = 0; index < blocks_in(channels); ++index) {
    blocks.push_back({.inputs = {index, index + 1}});
  }
  return blocks;
}

Grid one_row(int64_t positions) { return {1, 1, positions}; }

PassAxis phase_axis(const WindowAxis& axis, const Shape& taps, int64_t phase, int64_t extent) {
  base::PhaseAxis own(axis, taps, phase, extent);
  own.window.size = std::max<int64_t>(own.window.size, 1);
  return {own.window, own.count, own.first, axis.stride};
}

const char* name_of_product(const Layer& layer) {
  if (layer.kind != Kind::kConvolution) {
    return layer.kind == Kind::kDense ? "dense" : "conv by phases";
  }
  const Node head = layer.head();
  return head.integer("groups") > 1 && Operands(head).weights.shape()[1] == 1 ? "depthwise"
                                                                              : "conv";
}

void plan_product(Task& task, Window window) {
  const Layer& layer = *task.layer;
  task.name = name_of_product(layer);
  task.mode = hxr::kModeProduct;
  task.parts = layer.filter->parts;
  if (layer.unfolds) {
    task.input_layout = {task.output_layout.outer, task.input_layout.channels * window.taps(),
                         task.output_layout.inner};
    window = {};
  }
  if (window.y.is_pointwise() && window.x.is_pointwise()) {
    task.input_grid = task.output_grid = one_row(task.output_layout.positions());
  }
  const Grid& grid = task.output_grid;
  for (const Filter::Slice& slice : layer.filter->slices) {
    Pass pass{{window.y, grid.height}, {window.x, grid.width}, slice.part, slice.blocks};
    if (layer.kind == Kind::kTransposed) {
      pass.y = phase_axis(window.y, slice.taps_y, slice.phase_y, grid.height);
      pass.x = phase_axis(window.x, slice.taps_x, slice.phase_x, grid.width);
    }
    task.passes.push_back(std::move(pass));
  }
}

/// Each image is a row, and is summed in as many parts as the buffer needs.
void plan_global_pool(Task& task) {
  const auto [images, channels, pixels] = task.input_layout;
  constexpr int64_t kLongest = hxr::kActivationLines / 2;
  task.name = "global average";
  task.mode = hxr::kModeSum;
  task.input_grid = {1, images, pixels};
  task.output_grid = {1, images, 1};
  task.divisor = pixels;
  task.parts = divide_up(pixels, kLongest);
  for (int64_t part = 0; part < task.parts; ++part) {
    const WindowAxis along{.size = std::min(kLongest, pixels - part * kLongest),
                           .before = -part * kLongest};
    task.passes.push_back({{{}, images}, {along, 1}, part, own_blocks(channels)});
  }
}

}  // namespace

Layout Layout::of_images(Dims shape) {
  return {shape[0], shape[1], count_elements(shape.subspan(2))};
}

Layout Layout::of_rows(Dims shape) {
  return {count_elements(shape.first(shape.size() - 1)), shape.back(), 1};
}

Grid Grid::of_images(Dims shape) {
  return {shape[0], shape.size() == 4 ? shape[2] : 1, shape.back()};
}

Task::Task(const Layer& source, Dims input, Dims output, Dims pads)
    : layer(&source),
      input_layout(source.kind == Kind::kDense ? Layout::of_rows(input) : Layout::of_images(input)),
      output_layout(source.kind == Kind::kDense ? Layout::of_rows(output)
                                                : Layout::of_images(output)),
      input_grid(Grid::of_images(input)),
      output_grid(Grid::of_images(output)) {
  const Window window = window_of(source.head(), pads);
  if (is_product(source.kind)) {
    plan_product(*this, window);
    return;
  }
  if (source.kind == Kind::kGlobalPool) {
    plan_global_pool(*this);
    return;
  }
  name = "max pool";
  if (source.kind == Kind::kAveragePool) {
    name = "average pool";
    mode = hxr::kModeSum;
    divisor = window.taps();
  }
  passes.push_back({{window.y, output_grid.height},
                    {window.x, output_grid.width},
                    0,
                    own_blocks(input_layout.channels)});
}

Task::Task(const Layer& source, Layout layout)
    : layer(&source),
      input_layout(layout),
      output_layout(layout),
      input_grid(one_row(layout.positions())),
      output_grid(input_grid) {
  passes.push_back({{{}, 1}, {{}, layout.positions()}, 0, own_blocks(layout.channels)});
}

int64_t Task::zeros_in(const Pass& pass, int64_t channel) const {
  if (mode == hxr::kModeProduct) {
    return pass.blocks[channel / hxr::kLanes].weight_sums[channel % hxr::kLanes];
  }
  return mode == hxr::kModeSum ? pass.taps() : 1;
}

double Task::scale_of(int64_t channel, int64_t sample) const {
  const double of_weights = layer->filter ? layer->filter->scales[channel] : 1;
  return of_weights * input_of(sample).scale / static_cast<double>(divisor);
}

double Task::bias_of(int64_t channel) const {
  return layer->filter ? layer->filter->biases[channel] : 0;
}

bool Task::can_requantize(const Requantization& wanted) const {
  for (int64_t channel = 0; channel < output_layout.channels; ++channel) {
    if (!wanted.channel(scale_of(channel), bias_of(channel))) {
      return false;
    }
  }
  return parts == 1;
}

}  // namespace hexrun::fpga
