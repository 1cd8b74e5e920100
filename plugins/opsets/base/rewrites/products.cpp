// Folds the constant factors and terms around a product into its weights and bias.
#include <cmath>

#include "hexrun/base/lowering.hpp"
#include "rewrites/rules.hpp"

namespace hexrun::base {
namespace {

/// A huge factor could overflow the weights, and an infinite one would turn a weight of 0 into NaN.
constexpr double kLargest = 1e12;

/// A sum that starts from a larger bias would lose its own digits.
constexpr double kLargestTerm = 1024;

bool is_convolution_of_constants(Value value) {
  const Node node = value.producer();
  return (node.is("conv") || node.is("conv_transpose")) && node.input(1).is_constant() &&
         (!node.input(3) || node.input(3).is_constant()) && node.input(1).type().size() > 0 &&
         (value.dtype() == HXR_F32 || value.dtype() == HXR_F64);
}

/// If `node` applies a constant to each channel of a convolution that nothing else reads: that
/// convolution, and the constant as a list with an entry for each channel.
std::optional<std::pair<Node, Value>> match_channelwise(Node node, Builder builder) {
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
        return std::abs(x) <= (node.is("add") ? kLargestTerm : kLargest);
      })) {
    return std::nullopt;
  }
  const Value list = builder.op("reshape", {operand, builder.ints({-1})});
  return std::pair(result.producer(), builder.op("expand", {list, builder.ints({channels})}));
}

Value scale_weights(Node convolution, Value factors, Builder builder) {
  const Value weights = convolution.input(1);
  const Dims shape = weights.shape();
  const int64_t groups = convolution.integer("groups");
  const bool transposed = convolution.is("conv_transpose");
  const Shape grouped =
      transposed ? Shape{groups, shape[0] / groups, shape[1], -1} : Shape{shape[0], -1};
  const Shape spread = transposed ? Shape{groups, 1, shape[1], 1} : Shape{shape[0], 1};
  const Value scaled = builder.op("mul", {builder.op("reshape", {weights, builder.ints(grouped)}),
                                          builder.op("reshape", {factors, builder.ints(spread)})});
  return builder.op("reshape", {scaled, builder.ints({shape.begin(), shape.end()})});
}

/// With `fold_shift`, this folds a batch norm, which is lowered to a product and a sum.
Values fold_scale(Node node, Builder builder) {
  const auto found = match_channelwise(node, builder);
  if (!found) {
    return {};
  }
  const auto [convolution, factors] = *found;
  const Value bias = convolution.input(3);
  return builder.copy(convolution,
                      {convolution.input(0), scale_weights(convolution, factors, builder),
                       convolution.input(2), bias ? builder.op("mul", {bias, factors}) : Value()});
}

Values fold_shift(Node node, Builder builder) {
  const auto found = match_channelwise(node, builder);
  if (!found) {
    return {};
  }
  const auto [convolution, terms] = *found;
  const Value bias = convolution.input(3);
  return builder.copy(convolution,
                      {convolution.input(0), convolution.input(1), convolution.input(2),
                       bias ? builder.op("add", {bias, terms}) : terms});
}

/// The scale and the shift of a convolution's input. A shift would also have to reach the padding.
Values fold_input_affine(Node node, Builder builder) {
  const Affine x = inner_affine_of(node.input(0));
  if (x.base == node.input(0) || !is_convolution_of_constants(node.output()) ||
      std::abs(std::log(std::abs(x.scale))) > std::log(kLargest)) {
    return {};
  }
  const Term weights(builder, node.input(1));
  const Value pads = node.input(2);
  Value bias = node.input(3);
  if (x.shift != 0) {
    // A large shift is there to centre the input, and would cost precision if it came later.
    constexpr double kLargestShift = 16;
    const auto is_zero = [](int64_t pad) { return pad == 0; };
    if (std::abs(x.shift) > kLargestShift || !pads.is_constant() ||
        !std::ranges::all_of(pads.load().to_vector<int64_t>(), is_zero)) {
      return {};
    }
    const Term added =
        weights.reduced("reduce_sum", range_of_axes(1, weights.rank()), false) * x.shift;
    bias = bias ? added + bias : added;
  }
  return builder.copy(node, {x.base, weights * x.scale, pads, bias});
}

}  // namespace

Rules product_rules() {
  return {{"mul", fold_scale}, {"add", fold_shift}, {"conv", fold_input_affine}};
}

}  // namespace hexrun::base
