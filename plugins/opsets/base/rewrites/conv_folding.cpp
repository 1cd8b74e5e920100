// Batch-norm folding, and the other rewrites of a convolution with constant weights.
//
// A convolution is linear, so constant scales and shifts around it move into its weights and bias:
//
//   conv(x, W, b) × s + t  =  conv(x, W × s, b × s + t)      s and t are per output channel
//   conv(a x + c, W, b)    =  conv(x, a W, b + c Σ W)        a and c are scalars, with no padding
//
// The frontends lower batch norm to the `mul` and the `add` of the first line, with s = γ / sqrt(σ²
// + ε) and t = β - μ s. See Jacob and others, "Quantization and Training of Neural Networks for
// Efficient Integer-Arithmetic-Only Inference" (2018), section 3.2.
#include <cmath>

#include "common/lowering.hpp"
#include "rewrites/rules.hpp"

namespace hexrun::base {
namespace {

/// A huge factor could overflow the weights, and an infinite one would turn a weight of 0 into NaN.
constexpr double kLargestFactor = 1e12;

/// A sum that starts from a larger bias would lose its own digits.
constexpr double kLargestBias = 1024;

bool is_convolution_of_constants(Value value) {
  if (!is(value.producer(), OpKind::kConv, OpKind::kConvTranspose)) {
    return false;
  }
  const Conv conv(value.producer());
  return conv.weights().is_constant() && (!conv.bias() || conv.bias().is_constant()) &&
         conv.weights().type().size() > 0 && (value.dtype() == HXR_F32 || value.dtype() == HXR_F64);
}

/// If `node` applies a constant to each channel of a convolution that nothing else reads: that
/// convolution, and the constant as a list with an entry for each channel.
std::optional<std::pair<Conv, Value>> match_channelwise(Node node, Builder builder) {
  Value result;
  Value operand;
  if (!match::either_order(node.op(), match::inner(result, is_convolution_of_constants),
                           match::constant(operand))(node.output())) {
    return std::nullopt;
  }
  const int64_t channels = result.shape()[1];
  const int64_t channel_axis = operand.rank() - result.rank() + 1;
  const int64_t along_channels = channel_axis >= 0 ? operand.shape()[channel_axis] : 1;
  if (channel_axis > 1 || operand.type().size() != along_channels ||
      (along_channels != 1 && along_channels != channels)) {
    return std::nullopt;
  }
  if (!std::ranges::all_of(operand.load().to_vector<double>(), [&](double x) {
        return std::abs(x) <= (is(node, OpKind::kAdd) ? kLargestBias : kLargestFactor);
      })) {
    return std::nullopt;
  }
  const Value list = builder.op("reshape", {operand, builder.ints({-1})});
  return std::pair(Conv(result.producer()), builder.op("expand", {list, builder.ints({channels})}));
}

Value scale_weights(const Conv& conv, Value factors, Builder builder) {
  const Value weights = conv.weights();
  const Dims shape = weights.shape();
  const int64_t groups = conv.groups();
  const bool transposed = conv.is_transposed();
  const Shape grouped =
      transposed ? Shape{groups, shape[0] / groups, shape[1], -1} : Shape{shape[0], -1};
  const Shape spread = transposed ? Shape{groups, 1, shape[1], 1} : Shape{shape[0], 1};
  const Value scaled = builder.op("mul", {builder.op("reshape", {weights, builder.ints(grouped)}),
                                          builder.op("reshape", {factors, builder.ints(spread)})});
  return builder.op("reshape", {scaled, builder.ints({shape.begin(), shape.end()})});
}

/// conv(x, W, b) × s becomes conv(x, W × s, b × s).
Values fold_scale(Node node, Builder builder) {
  const auto found = match_channelwise(node, builder);
  if (!found) {
    return {};
  }
  const auto [conv, factors] = *found;
  const Value bias = conv.bias();
  return builder.copy(conv, {conv.x(), scale_weights(conv, factors, builder), conv.pads(),
                             bias ? builder.op("mul", {bias, factors}) : Value()});
}

/// conv(x, W, b) + t becomes conv(x, W, b + t).
Values fold_shift(Node node, Builder builder) {
  const auto found = match_channelwise(node, builder);
  if (!found) {
    return {};
  }
  const auto [conv, terms] = *found;
  const Value bias = conv.bias();
  return builder.copy(conv, {conv.x(), conv.weights(), conv.pads(),
                             bias ? builder.op("add", {bias, terms}) : terms});
}

bool has_no_pads(const Conv& conv) {
  const Value pads = conv.pads();
  return pads.is_constant() && std::ranges::all_of(pads.load().to_vector<int64_t>(),
                                                   [](int64_t pad) { return pad == 0; });
}

/// Whether a ReLU-like activation produced the value. A shift of any other value may be there to
/// cancel most of it, as in centring an input or in 1 - mask. Such a difference is exact, and would
/// lose precision if it were taken after the convolution's sums.
bool follows_rectifier(Value value) {
  const std::optional<ActivationKind> kind = activation_kind(value.producer());
  return kind ? activation_info(*kind).is_rectifier : is(value.producer(), OpKind::kPrelu);
}

/// conv(a x + c, W, b) becomes conv(x, a W, b + c Σ W). A shift is folded only if nothing is
/// padded, because the padding would have to be shifted too.
Values fold_input_affine(Node node, Builder builder) {
  const Conv conv(node);
  const Affine x = inner_affine_of(conv.x());
  if (x.base == conv.x() || !is_convolution_of_constants(node.output()) ||
      std::abs(std::log(std::abs(x.scale))) > std::log(kLargestFactor)) {
    return {};
  }
  const Term weights(builder, conv.weights());
  const Value pads = conv.pads();
  Value bias = conv.bias();
  if (x.shift != 0) {
    // A larger one would cost precision if it came later.
    constexpr double kLargestShift = 16;

    if (std::abs(x.shift) > kLargestShift || !follows_rectifier(x.base) || !has_no_pads(conv)) {
      return {};
    }
    const Term added =
        weights.reduced("reduce_sum", range_of_axes(1, weights.rank()), false) * x.shift;
    bias = bias ? added + bias : added;
  }
  return builder.copy(node, {x.base, weights * x.scale, pads, bias});
}

/// A transposed convolution whose stride equals its kernel size is a 1×1 convolution followed by
/// depth-to-space (a sub-pixel convolution). With few output channels, that form fills wider
/// vectors.
Values to_sub_pixel_convolution(Node node, Builder builder) {
  const Conv conv(node);
  constexpr int64_t kFewChannels = 8;
  const Term x(builder, conv.x());
  const Dims shape = conv.weights().shape();
  if (!is_convolution_of_constants(node.output()) || x.rank() != 4 || shape[1] >= kFewChannels ||
      conv.groups() != 1 || !std::ranges::equal(shape.subspan(2), conv.strides()) ||
      node.ints("dilations", {}) != Shape{1, 1} || !has_no_pads(conv)) {
    return {};
  }
  const Term weights = Term(builder, conv.weights())
                           .with("reshape", builder.ints({shape[0], -1, 1, 1}))
                           .transposed({1, 0, 2, 3});
  Value bias = conv.bias();
  if (bias) {
    bias = Term(builder, bias)
               .unsqueezed({1})
               .with("expand", builder.ints({1, shape[2] * shape[3]}))
               .with("reshape", builder.ints({-1}));
  }
  const Term blocks(
      builder, builder.op("conv", {x, weights, conv.pads(), bias},
                          {{"strides", Shape{1, 1}}, {"dilations", Shape{1, 1}}, {"groups", 1}}));
  return {
      blocks.reshaped({x.extent(0), builder.ints({shape[1], shape[2], shape[3]}), x.extents(2, 4)})
          .transposed({0, 1, 4, 2, 5, 3})
          .reshaped({x.extent(0), builder.ints({shape[1]}),
                     x.extents(2, 4) * builder.ints({shape[2], shape[3]})})};
}

}  // namespace

Rules conv_folding_rules() {
  return {{OpKind::kConvTranspose, to_sub_pixel_convolution},
          {OpKind::kMul, fold_scale},
          {OpKind::kAdd, fold_shift},
          {OpKind::kConv, fold_input_affine}};
}

}  // namespace hexrun::base
