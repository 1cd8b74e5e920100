#include "compiler.hpp"

#include <cmath>
#include <hexrun/sdk/fixed_shapes.hpp>

namespace npu {
namespace {

using namespace hexrun;
using namespace hexrun::sdk;
using base::OpKind;

int64_t flip_of(Value value) { return value.dtype() == HXR_I8 ? 0x80 : 0; }

/// It saturates far beyond any byte, so that no sum with it overflows.
int64_t fixed_point(double real) {
  constexpr double kLimit = 1 << 30;
  return std::llround(std::ldexp(std::clamp(real, -kLimit, kLimit), kShift));
}

/// For a sum whose unit is `scale`.
Requantization requantization(const Layer& layer, double scale, double bias = 0) {
  const Quantization& y = layer.grids->y;
  const auto zero = static_cast<double>(y.zero + flip_of(layer.y));
  return {fixed_point(scale / y.scale), fixed_point(bias / y.scale + zero + 0.5)};
}

/// Anything but a window's image is a list of pixels, each with the last axis as its channels.
Operand operand(const LayerPlan& plan, const Step& step, const View& view, Value value,
                Quantization grid) {
  Operand made{plan.address_of(view), flip_of(value), grid.zero + flip_of(value)};
  if (step.window.empty()) {
    made.channels = view.shape.back();
    made.width = view.size() / made.channels;
  } else {
    made.channels = view.shape[1];
    made.height = view.shape[2];
    made.width = view.shape[3];
  }
  return made;
}

Command copy_command(const LayerPlan& plan, const Step& step) {
  Command command{.x = {plan.address_of(step.x)}, .y = {plan.address_of(step.y)}};
  std::ranges::copy(step.y.shape, command.extents.begin());
  std::ranges::copy(step.x.strides, command.x.strides.begin());
  std::ranges::copy(step.y.strides, command.y.strides.begin());
  return command;
}

Command::Kind kind_of(const Layer& layer) {
  if (layer.is_linear()) {
    return Command::kConv;  // A matmul is a pointwise convolution.
  }
  if (layer.op == OpKind::kAveragePool) {
    return Command::kAveragePool;
  }
  return layer.op == OpKind::kAdd ? Command::kAdd : Command::kMaxPool;  // A ReLU pools one pixel.
}

Command layer_command(const LayerPlan& plan, const Step& step) {
  const Layer& layer = *step.layer;
  const Layer::Grids& grids = *layer.grids;
  Command command{.kind = kind_of(layer),
                  .x = operand(plan, step, step.x, layer.x, grids.x),
                  .y = operand(plan, step, step.y, layer.y, grids.y),
                  .images = step.window.empty() ? 1 : step.x.shape[0],
                  .groups = layer.groups,
                  .counts_pads = layer.counts_pads ? 1 : 0,
                  .requantization = requantization(layer, grids.x.scale),
                  .least = grids.least + flip_of(layer.y),
                  .greatest = grids.greatest + flip_of(layer.y)};
  std::ranges::copy(step.window, command.window.begin());
  if (step.other) {
    command.other = operand(plan, step, *step.other, layer.other, grids.other);
    command.other_multiplier = requantization(layer, grids.other.scale).multiplier;
  }
  return command;
}

}  // namespace

Compilation::Compilation(const Graph& graph) {
  const std::vector<Layer> layers = fuse_layers(graph, rules());
  const LayerPlan plan(graph, layers, FixedShapes(graph).get());
  scratch_bytes_ = plan.scratch_bytes();
  for (const Step& step : plan.steps()) {
    commands_.push_back(step.is_copy() ? copy_command(plan, step) : layer_command(plan, step));
    if (commands_.back().kind == Command::kConv) {
      commands_.back().filter = add_filter(*step.layer);
    }
  }
}

int64_t Compilation::add_filter(const Layer& layer) {
  const Constant given = layer.weights.load();
  const Order order = layer.op == OpKind::kConv ? channels_last(4) : Order{1, 0};
  const Step reorder{.dtype = HXR_I8,
                     .x = View::dense(0, given.shape(), row_major(given.rank)),
                     .y = View::dense(0, given.shape(), order)};
  OwnFilter& filter = filters_.emplace_back();
  filter.weights.resize(given.size());
  copy_on_host(reorder, given.data, filter.weights.data());
  filter.source = {layer.weights,
                   given.copy_shape(),
                   0,
                   {reorder.x.strides.begin(), reorder.x.strides.end()},
                   0,
                   {reorder.y.strides.begin(), reorder.y.strides.end()}};

  const Layer::Grids& grids = *layer.grids;
  const std::vector<double> bias = layer.bias ? layer.bias.load().to_vector<double>()
                                              : std::vector<double>(grids.weight_scales.size());
  for (size_t channel = 0; channel < bias.size(); ++channel) {
    const double scale = double{grids.x.scale} * grids.weight_scales[channel];
    filter.channels.push_back(requantization(layer, scale, bias[channel]));
  }
  return std::ssize(filters_) - 1;
}

Executable Compilation::executable() const {
  Executable made{scratch_bytes_, commands_, {}};
  for (const OwnFilter& filter : filters_) {
    made.filters.push_back({filter.weights, filter.channels});
  }
  return made;
}

void Compilation::save(BlobWriter writer) const {
  writer.add(std::array{scratch_bytes_});
  writer.add(commands_);
  for (const OwnFilter& filter : filters_) {
    writer.add(filter.weights, {&filter.source, 1});
    writer.add(filter.channels);
  }
}

}  // namespace npu
