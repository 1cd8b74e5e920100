// Fuses the expanded forms of softmax, layer norm, RMS norm and attention that exporters write:
//
//   softmax     exp(x - max(x)) / sum(exp(x - max(x)))
//   layer norm  d / sqrt(mean(d × d) + epsilon), where d = x - mean(x)    Ba and others, 2016
//   RMS norm    the same, where d = x                                     Zhang and Sennrich, 2019
//   attention   matmul(softmax(scale × matmul(Q, Kᵀ) + mask), V)          Vaswani and others, 2017
//
// The nodes are visited in order, so a softmax is fused before the attention that contains it. The
// attention's scale may be on Q, on K, on their product, or spread over all three.
#include <cmath>

#include "rewrites/rules.hpp"

namespace hexrun::base {
namespace {

/// Matches a reduction that keeps its axes. The first that matches binds them.
template <class Pattern>
auto kept_reduction(std::string_view op, std::optional<Shape>& axes, Pattern operand) {
  return [=, &axes](Value value) {
    if (!match::op(op, operand)(value) || !value.producer().flag("keep_dims")) {
      return false;
    }
    Shape own = value.producer().ints("axes", {});
    std::ranges::sort(own);
    axes = axes.value_or(own);
    return axes == own;
  };
}

Values recognise_softmax(Node node, Builder builder) {
  Value x;
  std::optional<Shape> axes;
  const Value powers = node.input(0);
  const auto shifted =
      match::op("sub", match::any(x), kept_reduction("reduce_max", axes, match::same(x)));
  if (!match::op("exp", shifted)(powers) ||
      !kept_reduction("reduce_sum", axes, match::same(powers))(node.input(1)) ||
      axes.value_or(Shape()).size() != 1) {
    return {};
  }
  return {builder.op("softmax", {x}, {{"axis", axes.value_or(Shape())}})};
}

Values fused_layer_norm(Builder builder, Value centred, Value deviation) {
  if (!match::op("sqrt")(deviation)) {
    return {};
  }
  std::optional<Shape> axes;
  const Affine variance = affine_of(deviation.producer().input(0));
  const auto square = match::op("mul", match::same(centred), match::same(centred));
  if (variance.scale != 1 || !kept_reduction("reduce_mean", axes, square)(variance.base)) {
    return {};
  }
  const Shape along = axes.value_or(Shape());
  Value x;
  const bool centres =
      match::op("sub", match::any(x), kept_reduction("reduce_mean", axes, match::same(x)))(centred);
  return {builder.op("layer_norm", {centres ? x : centred},
                     {{"axes", along}, {"epsilon", variance.shift}, {"keep_mean", !centres}})};
}

Values recognise_layer_norm(Node node, Builder builder) {
  if (node.is("div")) {
    return fused_layer_norm(builder, node.input(0), node.input(1));
  }
  Value centred;
  Value deviation;
  const auto is_one = [&](Value value) { return scalar_for(value, centred) == 1; };
  const auto pattern = match::either_order("mul", match::any(centred),
                                           match::op("div", is_one, match::any(deviation)));
  return pattern(node.output()) ? fused_layer_norm(builder, centred, deviation) : Values();
}

/// Moves a scalar factor of `value` into `scale`. One far from 1 could overflow in another place.
Value unscaled(Value value, double& scale) {
  const Affine affine = inner_affine_of(value);
  if (affine.shift != 0 || std::abs(std::log2(std::abs(affine.scale))) > 16) {
    return value;
  }
  scale *= affine.scale;
  return affine.base;
}

Values fused_attention(Builder builder, Value scores, Value mask, Value values) {
  double scale = 1;
  Value product;
  if (!scores.only_user() || !match::inner(product, match::op("matmul"))(unscaled(scores, scale))) {
    return {};
  }
  const Value queries = unscaled(product.producer().input(0), scale);
  const Value keys = unscaled(product.producer().input(1), scale);
  // A constant matrix is better packed once, by a plain product.
  if (keys.is_constant() || values.is_constant()) {
    return {};
  }
  return {builder.op("attention", {queries, keys, values, mask}, {{"scale", scale}})};
}

Values recognise_attention(Node node, Builder builder) {
  Value weights;
  Value scores;
  if (!match::inner(weights, match::op("softmax", match::any(scores)))(node.input(0)) ||
      weights.producer().integer("axis") != weights.rank() - 1) {
    return {};
  }
  Values results = fused_attention(builder, scores, {}, node.input(1));
  if (const Node sum = scores.producer(); sum.is("add") && scores.only_user()) {
    for (size_t side = 0; side < 2 && results.empty(); ++side) {
      results = fused_attention(builder, sum.input(side), sum.input(1 - side), node.input(1));
    }
  }
  return results;
}

}  // namespace

Rules transformer_rules() {
  return {{"div", recognise_softmax},
          {"div", recognise_layer_norm},
          {"mul", recognise_layer_norm},
          {"matmul", recognise_attention}};
}

}  // namespace hexrun::base
