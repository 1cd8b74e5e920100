// Graph rewrites that help every device. Each returns its node's replacement, or nothing.
#include <cmath>

#include "families.hpp"
#include "hexrun/sdk/match.hpp"

namespace hexrun::base {
namespace {

namespace match = sdk::match;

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
  // A huge factor could overflow the weights, and an infinite one would turn a weight of 0 into
  // NaN.
  constexpr double kLargest = 1e12;
  if (!std::ranges::all_of(operand.load().to_vector<double>(),
                           [](double x) { return std::abs(x) <= kLargest; })) {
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

Values recognise_silu(Node node, Builder builder) {
  Value x;
  Value gate;
  const auto pattern = match::either_order(
      "mul", match::any(x), match::inner(gate, match::op("sigmoid", match::same(x))));
  return pattern(node.output()) ? Values{builder.op("silu", {x})} : Values();
}

/// Joining all of a split's parts, in order, is joining its input, which can then be made in place.
Values rejoin_split(Node node, Builder builder) {
  Values parts = node.inputs();
  for (auto part = parts.begin(); part != parts.end(); ++part) {
    const Node split = part->producer();
    if (!split.is("split") || split.integer("axis") != node.integer("axis")) {
      continue;
    }
    const Values pieces = split.outputs();
    const auto [after, unmatched] = std::mismatch(part, parts.end(), pieces.begin(), pieces.end());
    if (unmatched == pieces.end()) {
      *part = split.input(0);
      parts.erase(part + 1, after);
      return builder.copy(node, parts);
    }
  }
  return {};
}

struct Rule {
  std::string_view op;
  Values (*apply)(Node, Builder);
};

constexpr std::array kRules{
    Rule{"mul", fold_scale},
    Rule{"mul", recognise_silu},
    Rule{"add", fold_shift},
    Rule{"concat", rejoin_split},
};

}  // namespace

Values rewrite(Node node, Builder builder) {
  for (const Rule& rule : kRules) {
    Values results = rule.op == node.op() ? rule.apply(node, builder) : Values();
    if (!results.empty()) {
      return results;
    }
  }
  return {};
}

}  // namespace hexrun::base
