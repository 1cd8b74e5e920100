#include "fpga/compiler/operators.hpp"

#include <cmath>
#include <map>

#include "common/quantized.hpp"

namespace hexrun::fpga {
namespace {

constexpr int64_t kMostPhases = 64;

/// How many light nodes may lie between one and the layer that makes it worth taking.
constexpr int kLongestTail = 8;

const std::map<std::string_view, Kind> kKinds{
    {"conv", Kind::kConvolution},
    {"quantized_conv", Kind::kConvolution},
    {"conv_transpose", Kind::kTransposed},
    {"matmul", Kind::kDense},
    {"quantized_matmul", Kind::kDense},
    {"max_pool", Kind::kMaxPool},
    {"average_pool", Kind::kAveragePool},
    {"reduce_mean", Kind::kGlobalPool},
    {"add", Kind::kAdd},
    {"relu", Kind::kClamp},
    {"clamp", Kind::kClamp},
    {"quantize", Kind::kQuantize},
    {"dequantize", Kind::kDequantize},
    {"reshape", Kind::kReshape},
    {"flatten", Kind::kReshape},
    {"squeeze", Kind::kReshape},
    {"unsqueeze", Kind::kReshape},
};

bool is_bytes(Value value) { return value.dtype() == HXR_I8 || value.dtype() == HXR_U8; }

void check_quantization(const Operands& operands) {
  supported_if(operands.scale.dtype() == HXR_F32 && is_bytes(operands.zero),
               "it quantises only between f32 and 8-bit integers");
  supported_if(operands.scale.type().size() == 1 && operands.zero.type().size() == 1,
               "its tensors have one scale each");
}

void check_weights(const Operands& operands) {
  for (const Value value :
       {operands.weights, operands.weight_scale, operands.weight_zero, operands.bias}) {
    supported_if(!value || value.is_constant(),
                 "it packs weights at load, and these are not constant");
  }
  supported_if(operands.weights.type().size() > 0, "the weights are empty");
}

void check_window(Node node, Kind kind) {
  supported_if(node.input(0).rank() <= 4, "it slides windows over one or two axes, not ",
               node.input(0).rank() - 2);
  const Window window = window_of(node);
  supported_if(window.taps() < hxr::kWeightWords, "its buffers hold windows of at most ",
               hxr::kWeightWords - 1, " taps, not ", window.taps());
  supported_if(window.least_lines() <= hxr::kActivationLines, "its buffers hold ",
               hxr::kActivationLines, " pixels, and this window needs ", window.least_lines());
  supported_if(kind != Kind::kTransposed || window.y.stride * window.x.stride <= kMostPhases,
               "the strides are too large");
}

/// Whether a product or a clamp after one makes the value. A bare sum may have added a mask, whose
/// range would leave no bytes for the rest.
bool is_activation(Value value, int reach, bool is_clamped = false) {
  const Node node = value.producer();
  const std::optional<Kind> kind = kind_of(node);
  if (!kind || reach < 0 || (kind == Kind::kAdd && !is_clamped)) {
    return false;
  }
  return is_product(*kind) || kind == Kind::kDequantize ||
         is_activation(node.input(0), reach - 1, is_clamped || kind == Kind::kClamp) ||
         (kind == Kind::kAdd && is_activation(node.input(1), reach - 1, true));
}

/// A pooling that finds peaks or normalises must be exact, and its readers tell it apart.
void check_rounding_is_free(Node pool) {
  constexpr size_t kMostReaders = 256;  // Each of them has the pooling checked again.
  const auto readers = pool.output().users();
  const auto is_ours = [](Node reader) { return kind_of(reader).has_value(); };
  const bool stays = readers.size() <= kMostReaders && std::ranges::all_of(readers, is_ours);
  supported_if(kind_of(pool.input(0).producer()) == Kind::kDequantize ||
                   (stays && is_activation(pool.input(0), kLongestTail)),
               "it pools only between its own layers, since it would round this to 8 bits");
}

void check_average(Node node) {
  const Value pads = node.input(1);
  const bool may_pad =
      !pads.is_constant() || std::ranges::any_of(pads.load().to_vector<int64_t>(), std::identity());
  supported_if(!node.flag("ceil_mode") && !node.flag("keep_partial") &&
                   (!may_pad || node.flag("count_pads")),
               "its averages have one divisor, and this one's differs at the edges");
}

void check_global_pool(Node node) {
  const int64_t rank = node.input(0).rank();
  const Dims axes = node.ints("axes");
  supported_if(rank > 2 && std::ssize(axes) == rank - 2 && std::ranges::min(axes) == 2,
               "it takes a mean only over the whole of each image");
}

void check_sum(Node node) {
  const Value a = node.input(0);
  const Value b = node.input(1);
  const bool is_alike = std::ranges::equal(a.shape(), b.shape(), [](int64_t one, int64_t other) {
    return one == other || !is_known(one) || !is_known(other);
  });
  supported_if(is_alike || is_dense_bias(a, b.producer()) || is_dense_bias(b, a.producer()),
               "it adds only a tensor of the same shape, or a dense layer's bias");
}

void check_alone(Node node, Kind kind) {
  const Operands operands(node);
  const bool reads_bytes = operands.scale ? kind != Kind::kQuantize : kind == Kind::kReshape;
  supported_if(operands.input.dtype() == HXR_F32 || (reads_bytes && is_bytes(operands.input)),
               "it computes on f32 and its quantised forms, not ", name_of(operands.input.dtype()));
  if (operands.scale) {
    check_quantization(operands);
  }
  if (is_product(kind)) {
    check_weights(operands);
  } else if (has_window(kind)) {
    check_rounding_is_free(node);
  }
  if (node.has("strides")) {
    check_window(node, kind);
  }
  if (kind == Kind::kDense) {
    supported_if(operands.weights.rank() == 2, "its dense layers take one matrix of weights");
  } else if (kind == Kind::kAveragePool) {
    check_average(node);
  } else if (kind == Kind::kGlobalPool) {
    check_global_pool(node);
  } else if (kind == Kind::kAdd) {
    check_sum(node);
  } else if (kind == Kind::kQuantize || kind == Kind::kDequantize) {
    supported_if(fixed_quantization(node).has_value(), "its scales must be constant and positive");
  }
}

bool would_take(Node node) {
  try {
    check_alone(node, *kind_of(node));
    return true;
  } catch (const Error&) {
    return false;
  }
}

/// Whether the node is a layer of the engine's, or comes soon after one.
bool follows_layer(Node node, int reach) {
  const std::optional<Kind> kind = kind_of(node);
  if (!kind || reach < 0 || !would_take(node)) {
    return false;
  }
  return has_window(*kind) || follows_layer(node.input(0).producer(), reach - 1) ||
         (kind == Kind::kAdd && follows_layer(node.input(1).producer(), reach - 1));
}

/// As its input, or as its residual.
bool feeds_layer(Node node, int reach) {
  return std::ranges::any_of(node.output().users(), [&](Node user) {
    return follows_layer(user, kLongestTail) ||
           (reach > 0 && kind_of(user) && would_take(user) && feeds_layer(user, reach - 1));
  });
}

}  // namespace

bool knows(std::string_view domain, const hxr_op& op) {
  return domain == "base" && kKinds.contains(op.name);
}

std::optional<Kind> kind_of(Node node) {
  const bool is_ours = node && node.is(node.op(), "base") && kKinds.contains(node.op());
  return is_ours ? std::optional(kKinds.at(node.op())) : std::nullopt;
}

void check(Node node) {
  const std::optional<Kind> kind = kind_of(node);
  supported_if(kind.has_value(), "it has only the operators of 'base'");
  check_alone(node, *kind);
  const bool converts = kind == Kind::kQuantize || kind == Kind::kDequantize;
  supported_if(follows_layer(node, kLongestTail) || (converts && feeds_layer(node, 1)),
               "it takes this only next to one of its layers");
}

Operands::Operands(Node node) : input(node.input(0)) {
  if (node.op().starts_with("quantize") || node.is("dequantize")) {
    scale = node.input(base::kInputScale);
    zero = node.input(base::kInputZero);
    weights = node.input(base::kQuantizedWeights);
    weight_scale = node.input(base::kWeightScale);
    weight_zero = node.input(base::kWeightZero);
    pads = node.input(base::kQuantizedPads);
    bias = node.input(base::kQuantizedBias);
  } else if (node.has_flag(HXR_OP_HAS_MACS)) {
    weights = node.input(1);
    pads = node.input(2);
    bias = node.input(3);
  } else if (node.has("window")) {
    pads = node.input(1);
  }
}

Window window_of(Node node, Dims pads) {
  if (!node.has("strides")) {
    return {};
  }
  const Value weights = Operands(node).weights;
  const base::Window axes =
      base::window_of(node, weights ? weights.shape().subspan(2) : node.ints("window"), pads);
  return {axes.size() == 2 ? axes.front() : WindowAxis(), axes.back()};
}

Quantization quantization_of(const TensorView& scale, const TensorView& zero) {
  return {scale.elements<const float>()[0],
          zero.to_vector<int32_t>()[0] + (zero.dtype == HXR_U8 ? INT8_MIN : 0)};
}

std::optional<Quantization> fixed_quantization(Node node) {
  const Operands operands(node);
  if (!operands.scale || !operands.scale.is_constant() || !operands.zero.is_constant()) {
    return std::nullopt;
  }
  const Quantization fixed = quantization_of(operands.scale.load(), operands.zero.load());
  return fixed.scale > 0 && std::isfinite(fixed.scale) ? std::optional(fixed) : std::nullopt;
}

bool is_dense_bias(Value term, Node product) {
  if (kind_of(product) != Kind::kDense || !term.is_constant() || term.rank() == 0 ||
      term.rank() > product.output().rank()) {
    return false;
  }
  const int64_t columns = product.output().shape().back();
  return term.shape().back() == columns && term.type().size() == columns;
}

}  // namespace hexrun::fpga
