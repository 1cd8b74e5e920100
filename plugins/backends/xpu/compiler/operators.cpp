#include "xpu/compiler/operators.hpp"

#include <cmath>

#include "hexrun/base/phases.hpp"
#include "xpu/compiler/resnet50.hpp"
#include "xpu/contract.hpp"

namespace hexrun::xpu {
namespace {

/// A double holds any shorter sum exactly, and the emulator needs that.
constexpr int64_t kLongestSum = 1 << 23;
constexpr int64_t kMostPhases = 64;

struct Operator {
  Layer::Kind kind;
  std::string_view feature;
};

const std::map<std::string_view, Activation::Kind> kActivations{
    {"relu", Activation::kRelu},
    {"clamp", Activation::kRelu6},
    {"sigmoid", Activation::kSigmoid},
    {"tanh", Activation::kTanh},
    {"gelu", Activation::kGelu},
    {"silu", Activation::kSwish},
    {"leaky_relu", Activation::kLeakyRelu},
    {"hard_swish", Activation::kHardSwish},
    {"hard_sigmoid", Activation::kHardSigmoid}};

std::optional<Operator> find_operator(std::string_view op) {
  static const std::map<std::string_view, Operator> operators{
      {"conv", {Layer::kConvolution, feature::kConvolution}},
      {"conv_transpose", {Layer::kTransposed, feature::kConvolution}},
      {"matmul", {Layer::kDense, feature::kDense}},
      {"max_pool", {Layer::kMaxPool, feature::kMaxPool}},
      {"average_pool", {Layer::kAveragePool, feature::kAveragePool}},
      {"reduce_mean", {Layer::kGlobalPool, feature::kAveragePool}},
      {"add", {Layer::kAdd, feature::kAdd}},
      {"softmax", {Layer::kSoftmax, feature::kSoftmax}},
      {"reshape", {Layer::kReshape}},
      {"flatten", {Layer::kReshape}},
      {"squeeze", {Layer::kReshape}},
      {"unsqueeze", {Layer::kReshape}}};
  if (kActivations.contains(op)) {
    return Operator{Layer::kActivation, feature::kConvolution};
  }
  return operators.contains(op) ? std::optional(operators.at(op)) : std::nullopt;
}

void require_feature(const Engine& engine, std::string_view name) {
  if (const auto found = engine.withheld.find(name); found != engine.withheld.end()) {
    fail(HXR_ERROR_UNSUPPORTED, "it does not offer ", name, ", since ", found->second);
  }
}

bool is_pool(Node node) { return node.op().ends_with("_pool"); }

/// With no pads, unless they are constant.
base::Window window_of(Node node) {
  const Value pads = node.input(is_pool(node) ? 1 : 2);
  base::Window window =
      base::window_of(node, is_pool(node) ? node.ints("window") : node.input(1).shape().subspan(2),
                      pads.is_constant() ? pads.load().to_vector<int64_t>() : Shape());
  window.insert(window.begin(), 2 - window.size(), WindowAxis());
  return window;
}

void check_weights(Value weights, Value bias, int64_t output_axis) {
  supported_if(weights.is_constant() && (!bias || bias.is_constant()),
               "it quantises weights at load, and these are not constant");
  supported_if(weights.type().size() > 0, "the weights are empty");
  supported_if(weights.type().size() / weights.shape()[output_axis] < kLongestSum,
               "its sums are too long");
}

/// The vendor's call rounds up by more padding, which an average must then not count.
void check_pool(Node node) {
  const bool rounds_up = node.flag("ceil_mode") || node.flag("keep_partial");
  for (const WindowAxis& axis : window_of(node)) {
    supported_if(axis.dilation == 1, "its poolings have no dilation");
    const bool may_pad = !node.input(1).is_constant() || axis.before + axis.after > 0;
    supported_if(!(rounds_up && node.flag("count_pads") && may_pad),
                 "its averages cannot both round up and count their padding");
  }
}

void check_window(Node node) {
  supported_if(node.input(0).rank() <= 4, "it slides windows over one or two axes, not ",
               node.input(0).rank() - 2);
  if (is_pool(node)) {
    check_pool(node);
    return;
  }
  const bool is_transposed = node.is("conv_transpose");
  check_weights(node.input(1), node.input(3), is_transposed ? 1 : 0);
  const base::Window window = window_of(node);
  supported_if(!is_transposed || window[0].stride * window[1].stride <= kMostPhases,
               "the strides are too large");
}

/// Older exporters write a global average as a window of the image's size.
bool averages_whole_images(const Layer& layer, Dims shape) {
  const auto spans = [](const WindowAxis& axis, int64_t extent) {
    return axis.size == extent && axis.before == 0 && axis.after == 0;
  };
  return layer.kind == Layer::kAveragePool && !layer.pads && shape.size() == 4 &&
         spans(layer.y, shape[2]) && spans(layer.x, shape[3]);
}

const float* floats_of(const sdk::Constant& constant) {
  return static_cast<const float*>(constant.data);
}

/// A phase with no taps has one of 0. All share the maximum of the whole tensor.
std::vector<Filter> upload_phases(Engine& engine, const Layer& layer, const sdk::Constant& weights,
                                  const float* bias) {
  const int64_t channels = weights.dims[0] / layer.groups;
  const int64_t outputs = weights.dims[1];
  const float largest = largest_magnitude(weights.elements<const float>());
  std::vector<Filter> filters;
  for (int64_t phase = 0; phase < layer.y.stride * layer.x.stride; ++phase) {
    const Shape down = base::taps_of_phase(layer.y, phase / layer.x.stride);
    const Shape across = base::taps_of_phase(layer.x, phase % layer.x.stride);
    const Shape shape{layer.groups * outputs, channels, std::max<int64_t>(std::ssize(down), 1),
                      std::max<int64_t>(std::ssize(across), 1)};
    std::vector<float> own;
    for (int64_t i = 0; i < shape[0] * channels; ++i) {
      const int64_t filter = i / channels;
      const int64_t window =
          (filter / outputs * channels + i % channels) * outputs + filter % outputs;
      for (const int64_t y : down) {
        for (const int64_t x : across) {
          own.push_back(floats_of(weights)[(window * layer.y.size + y) * layer.x.size + x]);
        }
      }
    }
    own.resize(count_elements(shape));
    filters.push_back(Filter::upload(engine, shape, own, largest, bias));
  }
  return filters;
}

std::vector<Filter> upload_filters(Engine& engine, const Layer& layer, Value given, Value bias) {
  const sdk::Constant weights = given.load();
  const sdk::Constant terms = bias ? bias.load() : sdk::Constant();
  if (layer.kind == Layer::kTransposed) {
    return upload_phases(engine, layer, weights, floats_of(terms));
  }
  std::span<const float> values = weights.elements<const float>();
  Shape shape{weights.dims[0], weights.dims[1], layer.y.size, layer.x.size};
  std::vector<float> transposed;
  if (layer.kind == Layer::kDense) {
    shape = {weights.dims[1], weights.dims[0]};
    transposed.resize(values.size());
    for (int64_t k = 0; k < shape[1]; ++k) {
      for (int64_t column = 0; column < shape[0]; ++column) {
        transposed[column * shape[1] + k] = values[k * shape[0] + column];
      }
    }
    values = transposed;
  }
  return {Filter::upload(engine, shape, values, largest_magnitude(values), floats_of(terms))};
}

}  // namespace

bool knows(std::string_view domain, const hxr_op& op) {
  return (domain == "base" && find_operator(op.name)) || (domain == "paddle" && is_trunk(op.name));
}

std::optional<Activation> activation_of(Node node) {
  if (!node || !kActivations.contains(node.op())) {
    return std::nullopt;
  }
  const Activation::Kind kind = kActivations.at(node.op());
  const auto has = [&](const char* name, double wanted) {
    return std::abs(node.real(name) - wanted) <= 1e-6 * wanted;
  };
  switch (kind) {
    case Activation::kRelu6:
      if (has("min", 0) && node.real("max") == INFINITY) {
        return Activation{Activation::kRelu};
      }
      return has("min", 0) && has("max", 6) ? std::optional(Activation{kind}) : std::nullopt;
    case Activation::kHardSwish:
      return has("alpha", 1.0 / 6) && has("beta", 0.5) ? std::optional(Activation{kind})
                                                       : std::nullopt;
    case Activation::kHardSigmoid:
      if (!has("beta", 0.5)) {
        return std::nullopt;
      }
      [[fallthrough]];
    case Activation::kLeakyRelu:
      return Activation{kind, static_cast<float>(node.real("alpha"))};
    default:
      return Activation{kind};
  }
}

void check(const Engine& engine, Node node) {
  if (is_trunk(node.op())) {
    for (const std::string_view needed :
         {feature::kConvolution, feature::kMaxPool, feature::kAveragePool}) {
      require_feature(engine, needed);
    }
    require_feature(engine, feature::name_of(Activation::kRelu));
    return;
  }
  supported_if(node.input(0).dtype() == HXR_F32, "it computes on f32, not ",
               name_of(node.input(0).dtype()));
  const auto [kind, needed] = *find_operator(node.op());
  require_feature(engine, needed);
  if (kind == Layer::kActivation) {
    const std::optional<Activation> activation = activation_of(node);
    supported_if(activation.has_value(), "it has no activation with these parameters");
    require_feature(engine, feature::name_of(activation->kind));
  } else if (kind == Layer::kDense) {
    supported_if(node.input(1).rank() == 2, "its dense layers take one matrix of weights");
    check_weights(node.input(1), {}, 1);
  } else if (kind == Layer::kGlobalPool) {
    supported_if(
        node.input(0).rank() == 4 && std::ranges::is_permutation(node.ints("axes"), Shape{2, 3}),
        "it takes a mean only over the whole of each image");
  } else if (node.has("strides")) {
    check_window(node);
  }
}

Layer layer_of(Engine& engine, Node node, Value bias) {
  Layer layer{.kind = find_operator(node.op())->kind,
              .input = node.input(0).id(),
              .output = node.output().id(),
              .activation = activation_of(node).value_or(Activation()),
              .groups = node.integer("groups", 1),
              .axis = node.integer("axis", 0),
              .nodes = {node.get()}};
  if (layer.kind == Layer::kAdd) {
    layer.other = node.input(1).id();
  }
  if (node.has("strides")) {
    const base::Window window = window_of(node);
    layer.y = window[0];
    layer.x = window[1];
    const Value pads = node.input(is_pool(node) ? 1 : 2);
    layer.pads = pads.is_constant() ? Value() : pads;
    layer.rounds_up = node.flag("ceil_mode");
    layer.counts_pads = node.flag("count_pads") && !layer.rounds_up && !node.flag("keep_partial");
  }
  if (averages_whole_images(layer, node.input(0).shape()) && !layer.rounds_up) {
    layer = {.kind = Layer::kGlobalPool,
             .input = layer.input,
             .output = layer.output,
             .nodes = layer.nodes};
  }
  if (node.has_flag(HXR_OP_HAS_MACS)) {
    layer.filters = upload_filters(engine, layer, node.input(1),
                                   layer.kind == Layer::kDense ? bias : node.input(3));
  }
  return layer;
}

}  // namespace hexrun::xpu
