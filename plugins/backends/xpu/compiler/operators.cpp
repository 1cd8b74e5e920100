#include "xpu/compiler/operators.hpp"

#include "hexrun/base/operators.hpp"
#include "xpu/compiler/resnet50.hpp"
#include "xpu/compiler/weights.hpp"

namespace hexrun::xpu {
namespace {

using base::OpKind;

/// A double holds any shorter sum of int16 products exactly, and the emulator relies on that.
constexpr int64_t kMaxK = 1 << 23;

/// A transposed convolution has one phase, and so one device call, for each position in a stride.
constexpr int64_t kMaxPhases = 64;

struct OperatorRow {
  OpKind op;
  Layer::Kind layer;
  std::string_view feature;  ///< The device call that the layer needs, if it needs one.
};

constexpr auto kOperators = std::to_array<OperatorRow>({
    {OpKind::kConv, Layer::kConv, feature::kConv},
    {OpKind::kConvTranspose, Layer::kConvTranspose, feature::kConv},
    {OpKind::kMatMul, Layer::kMatMul, feature::kMatMul},
    {OpKind::kMaxPool, Layer::kMaxPool, feature::kMaxPool},
    {OpKind::kAveragePool, Layer::kAveragePool, feature::kAveragePool},
    {OpKind::kReduceMean, Layer::kGlobalPool, feature::kAveragePool},
    {OpKind::kAdd, Layer::kAdd, feature::kAdd},
    {OpKind::kActivation, Layer::kActivation, feature::kConv},
    {OpKind::kSoftmax, Layer::kSoftmax, feature::kSoftmax},
    {OpKind::kReshape, Layer::kReshape},
    {OpKind::kFlatten, Layer::kReshape},
    {OpKind::kSqueeze, Layer::kReshape},
    {OpKind::kUnsqueeze, Layer::kReshape},
});

std::optional<OperatorRow> find_operator(OpKind op) {
  const auto* found = std::ranges::find(kOperators, op, &OperatorRow::op);
  return found != kOperators.end() ? std::optional(*found) : std::nullopt;
}

void require_feature(const Engine& engine, std::string_view name) {
  if (const auto found = engine.withheld.find(name); found != engine.withheld.end()) {
    fail(HXR_ERROR_UNSUPPORTED, "the card does not offer ", name, ", since ", found->second);
  }
}

/// Returns a window of two axes. It has no padding unless the pads are constant.
base::Window window_2d(const base::SlidingWindow& node) {
  const Value pads = node.pads();
  base::Window window =
      node.window(pads.is_constant() ? pads.load().to_vector<int64_t>() : Shape());
  window.insert(window.begin(), 2 - window.size(), WindowAxis());
  return window;
}

/// `output_axis` is the axis of the weights along which the output channels lie.
void check_weights(const base::Linear& node, int64_t output_axis) {
  const Value weights = node.weights();
  supported_if(weights.is_constant() && (!node.bias() || node.bias().is_constant()),
               "the XPU's weights are quantised at load, but these are not constant");
  supported_if(weights.type().size() > 0, "the weights are empty");
  const int64_t k = weights.type().size() / weights.shape()[output_axis];
  supported_if(k < kMaxK, "the XPU's sums must have fewer than ", kMaxK, " terms, but these have ",
               k);
}

/// The vendor's call has no ceil mode, so more padding stands in for it. An average must then not
/// count its padding.
void check_pool(const base::Pool& pool) {
  const bool rounds_up = pool.ceil_mode() || pool.keep_partial();
  for (const WindowAxis& axis : window_2d(base::SlidingWindow(pool))) {
    supported_if(axis.dilation == 1, "the XPU's poolings have no dilation, but this one's is ",
                 pool.dilations());
    const bool may_pad = !pool.pads().is_constant() || axis.before + axis.after > 0;
    supported_if(!(rounds_up && pool.count_pads() && may_pad),
                 "the XPU's averages cannot both use ceil mode and count their padding");
  }
}

void check_window(const base::SlidingWindow& node) {
  supported_if(node.x().rank() <= 4, "the XPU slides windows over one or two axes, not ",
               node.x().rank() - 2);
  if (const auto pool = base::as<base::Pool>(node)) {
    check_pool(*pool);
    return;
  }
  const base::Conv conv(node);
  check_weights(conv, conv.is_transposed() ? 1 : 0);
  const base::Window window = window_2d(node);
  const int64_t phases = window[0].stride * window[1].stride;
  supported_if(!conv.is_transposed() || phases <= kMaxPhases,
               "the strides of a transposed convolution may multiply to at most ", kMaxPhases,
               ", not ", phases);
}

/// Older exporters write a global average as a window of the image's size.
bool averages_whole_images(const Layer& layer, Dims shape) {
  const auto spans = [](const WindowAxis& axis, int64_t extent) {
    return axis.size == extent && axis.before == 0 && axis.after == 0;
  };
  return layer.kind == Layer::kAveragePool && !layer.pads && !layer.ceil_mode &&
         shape.size() == 4 && spans(layer.y, shape[2]) && spans(layer.x, shape[3]);
}

void read_window(const base::SlidingWindow& node, Layer& layer) {
  const base::Window window = window_2d(node);
  layer.y = window[0];
  layer.x = window[1];
  layer.pads = node.pads().is_constant() ? Value() : node.pads();
  if (const auto pool = base::as<base::Pool>(node)) {
    layer.ceil_mode = pool->ceil_mode();
    layer.count_pads = pool->count_pads() && !pool->ceil_mode() && !pool->keep_partial();
  } else {
    layer.groups = base::Conv(node).groups();
  }
}

}  // namespace

bool knows(std::string_view domain, const hxr_op& op) {
  const OpKind kind = base::op_kind(domain, op.name);
  if (kind == OpKind::kActivation) {
    return to_xdnn(*base::activation_kind(op.name)).has_value();
  }
  return find_operator(kind) || (domain == "paddle" && is_backbone(op.name));
}

std::optional<XdnnActivation> activation_of(Node node) {
  const auto activation = base::as<base::Activation>(node);
  if (!activation) {
    return std::nullopt;
  }
  return to_xdnn(BaseActivation{activation->kind(), activation->alpha(), activation->beta()});
}

void check_support(const Engine& engine, Node node) {
  if (is_backbone(node.op())) {
    for (const std::string_view needed :
         {feature::kConv, feature::kMaxPool, feature::kAveragePool}) {
      require_feature(engine, needed);
    }
    require_feature(engine, feature::name_of(XdnnActivation::kRelu));
    return;
  }
  const Value x = base::first_input(node);
  supported_if(x.dtype() == HXR_F32, "the XPU computes on f32, not ", name_of(x.dtype()));
  const OperatorRow row = find_operator(base::op_kind(node)).value();
  require_feature(engine, row.feature);
  if (row.layer == Layer::kActivation) {
    const std::optional<XdnnActivation> activation = activation_of(node);
    supported_if(activation.has_value(), "the XPU has '", node.op(),
                 "' only with other parameters");
    require_feature(engine, feature::name_of(activation->kind));
  } else if (const auto matmul = base::as<base::MatMul>(node)) {
    supported_if(matmul->b().rank() == 2, "the XPU multiplies by one matrix of weights, not by ",
                 matmul->b().type());
    check_weights(*matmul, 1);
  } else if (const auto mean = base::as<base::Reduce>(node)) {
    supported_if(x.rank() == 4 && std::ranges::is_permutation(mean->axes(), Shape{2, 3}),
                 "the XPU takes a mean only over the axes [2,3] of images, not over ", mean->axes(),
                 " of ", x.type());
  } else if (const auto sliding = base::as<base::SlidingWindow>(node)) {
    check_window(*sliding);
  }
}

Layer layer_of(Engine& engine, Node node, Value fused_bias) {
  const Value x = base::first_input(node);
  Layer layer{.kind = find_operator(base::op_kind(node)).value().layer,
              .input = x.id(),
              .output = node.output().id(),
              .activation = activation_of(node).value_or(XdnnActivation()),
              .nodes = {node.get()}};
  if (const auto sliding = base::as<base::SlidingWindow>(node)) {
    read_window(*sliding, layer);
  } else if (layer.kind == Layer::kAdd) {
    layer.residual = base::Binary(node).b().id();
  } else if (layer.kind == Layer::kSoftmax) {
    layer.axis = base::Softmax(node).axis();
  }
  if (averages_whole_images(layer, x.shape())) {
    return {.kind = Layer::kGlobalPool,
            .input = layer.input,
            .output = layer.output,
            .nodes = layer.nodes};
  }
  if (const auto linear = base::as<base::Linear>(node)) {
    layer.filters =
        upload_weights(engine, layer, linear->weights(), fused_bias ? fused_bias : linear->bias());
  }
  return layer;
}

}  // namespace hexrun::xpu
