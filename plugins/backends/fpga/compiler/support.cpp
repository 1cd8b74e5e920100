#include "fpga/compiler/support.hpp"

#include "fpga/compiler/operators.hpp"
#include "hexrun/sdk/epilogue.hpp"

namespace hexrun::fpga {
namespace {

using base::first_input;

/// A transposed convolution has one phase, and so one sweep, for each position within a stride.
constexpr int64_t kMaxPhases = 64;

/// How many light nodes may lie between a node and the layer that makes it worth taking.
constexpr int kMaxDistanceToLayer = 8;

bool is_8_bit(Value value) { return value.dtype() == HXR_I8 || value.dtype() == HXR_U8; }

void check_quantization(const QuantizationOperands& operands) {
  supported_if(operands.scale.dtype() == HXR_F32 && is_8_bit(operands.zero),
               "the engine quantises only between f32 and 8-bit integers, not between ",
               name_of(operands.scale.dtype()), " and ", name_of(operands.zero.dtype()));
  supported_if(operands.scale.type().size() == 1 && operands.zero.type().size() == 1,
               "the engine needs one scale and one zero point for a tensor, but they are ",
               operands.scale.type(), " and ", operands.zero.type());
}

void check_weights(const base::Linear& layer) {
  for (const Value value :
       {layer.weights(), layer.weight_scale(), layer.weight_zero(), layer.bias()}) {
    supported_if(!value || value.is_constant(),
                 "the engine's weights are packed at load, but these are not constant");
  }
  supported_if(layer.weights().type().size() > 0, "the weights are empty");
}

void check_window(const base::SlidingWindow& node, LayerKind kind) {
  supported_if(node.x().rank() <= 4, "the engine slides windows over one or two axes, not ",
               node.x().rank() - 2);
  const Window2d window = window_of(node);
  supported_if(window.taps() < hxr::kWeightWords, "the weight buffer holds windows of at most ",
               hxr::kWeightWords - 1, " taps, not ", window.taps());
  supported_if(window.min_lines() <= hxr::kActivationLines, "the activation buffer holds ",
               hxr::kActivationLines, " pixels, but this window needs ", window.min_lines());
  const int64_t phases = window.y.stride * window.x.stride;
  supported_if(kind != LayerKind::kConvTranspose || phases <= kMaxPhases,
               "the strides of a transposed convolution may multiply to at most ", kMaxPhases,
               ", not ", phases);
}

/// Returns whether the value is a layer's feature map, and so has a range that int8 can span. A sum
/// counts only once it is clamped: it may have added a mask, whose range would swamp the rest.
bool is_feature_map(Value value, int reach, bool is_clamped = false) {
  const Node node = value.producer();
  const std::optional<LayerKind> kind = kind_of(node);
  if (!kind || reach < 0 || (kind == LayerKind::kAdd && !is_clamped)) {
    return false;
  }
  return has_weights(*kind) || kind == LayerKind::kDequantize ||
         is_feature_map(first_input(node), reach - 1, is_clamped || kind == LayerKind::kClamp) ||
         (kind == LayerKind::kAdd && is_feature_map(base::Binary(node).b(), reach - 1, true));
}

/// The engine pools int8. A pooling that finds peaks or normalises must be exact, and it shows
/// itself by having a reader that the engine lacks.
void check_pooling_may_round(Node pool) {
  constexpr size_t kMaxReaders = 256;  // Each reader has the pooling checked again.
  const auto readers = pool.output().users();
  const auto is_ours = [](Node reader) { return kind_of(reader).has_value(); };
  const bool stays_on_device =
      readers.size() <= kMaxReaders && std::ranges::all_of(readers, is_ours);
  supported_if(kind_of(first_input(pool).producer()) == LayerKind::kDequantize ||
                   (stays_on_device && is_feature_map(first_input(pool), kMaxDistanceToLayer)),
               "the engine pools only between its own layers, since it would round this input to "
               "8 bits");
}

void check_average_pool(const base::Pool& pool) {
  const bool may_pad =
      !pool.pads().is_constant() ||
      std::ranges::any_of(pool.pads().load().to_vector<int64_t>(), std::identity());
  supported_if(!pool.ceil_mode() && !pool.keep_partial() && (!may_pad || pool.count_pads()),
               "the engine's averages have one divisor, but this one's differs at the edges");
}

void check_global_pool(const base::Reduce& mean) {
  const int64_t rank = mean.x().rank();
  const Dims axes = mean.axes();
  supported_if(rank > 2 && std::ssize(axes) == rank - 2 && std::ranges::min(axes) == 2,
               "the engine takes a mean only over all the spatial axes, not over ", axes);
}

void check_add(const base::Binary& add) {
  const Value a = add.a();
  const Value b = add.b();
  supported_if(may_match(a.shape(), b.shape()) || sdk::is_matmul_bias(a, b.producer()) ||
                   sdk::is_matmul_bias(b, a.producer()),
               "the engine adds only tensors of one shape, or a matmul's bias, but these are ",
               a.shape(), " and ", b.shape());
}

/// Checks the node against the engine's limits, whether or not it is worth taking.
void check_limits(Node node, LayerKind kind) {
  const Value x = first_input(node);
  const QuantizationOperands quantization(node);
  const bool reads_integers =
      quantization.scale ? kind != LayerKind::kQuantize : kind == LayerKind::kReshape;
  supported_if(x.dtype() == HXR_F32 || (reads_integers && is_8_bit(x)),
               "the engine computes on f32 and its quantised forms, not ", name_of(x.dtype()));
  if (quantization.scale) {
    check_quantization(quantization);
  }
  if (has_weights(kind)) {
    check_weights(base::Linear(node));
  } else if (has_window(kind)) {
    check_pooling_may_round(node);
  }
  if (const auto sliding = base::as<base::SlidingWindow>(node)) {
    check_window(*sliding, kind);
  }
  if (kind == LayerKind::kMatMul) {
    const Value weights = base::MatMul(node).b();
    supported_if(weights.rank() == 2, "the engine multiplies by one matrix of weights, not by ",
                 weights.type());
  } else if (kind == LayerKind::kAveragePool) {
    check_average_pool(base::Pool(node));
  } else if (kind == LayerKind::kGlobalPool) {
    check_global_pool(base::Reduce(node));
  } else if (kind == LayerKind::kAdd) {
    check_add(base::Binary(node));
  } else if (base::Quantize::matches(node)) {
    supported_if(constant_quantization_of(node).has_value(),
                 "the engine needs a constant zero point, and a constant, positive scale");
  }
}

bool is_within_limits(Node node) {
  try {
    check_limits(node, *kind_of(node));
    return true;
  } catch (const Error&) {
    return false;
  }
}

/// Returns whether the node is a layer that the engine takes, or is at most `reach` nodes after
/// one.
bool follows_layer(Node node, int reach) {
  const std::optional<LayerKind> kind = kind_of(node);
  if (!kind || reach < 0 || !is_within_limits(node)) {
    return false;
  }
  return has_window(*kind) || follows_layer(first_input(node).producer(), reach - 1) ||
         (kind == LayerKind::kAdd && follows_layer(base::Binary(node).b().producer(), reach - 1));
}

/// Returns whether the node's output becomes the input or the residual of such a layer.
bool feeds_layer(Node node, int reach) {
  return std::ranges::any_of(node.output().users(), [&](Node user) {
    return follows_layer(user, kMaxDistanceToLayer) ||
           (reach > 0 && kind_of(user) && is_within_limits(user) && feeds_layer(user, reach - 1));
  });
}

}  // namespace

void check_support(Node node) {
  const std::optional<LayerKind> kind = kind_of(node);
  supported_if(kind.has_value(), "the engine lacks the operator '", node.op(), "'");
  check_limits(node, *kind);
  supported_if(follows_layer(node, kMaxDistanceToLayer) ||
                   (base::Quantize::matches(node) && feeds_layer(node, 1)),
               "the engine takes this operator only next to a convolution, a matmul or a pooling "
               "that it also takes");
}

}  // namespace hexrun::fpga
