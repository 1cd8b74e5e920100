// Recognises softmax, layer norm and attention.
#include <cmath>

#include "rewrites/rules.hpp"

namespace hexrun::base {
namespace {

/// Matches a reduction that keeps its axes. The first that matches binds them.
template <class Pattern>
auto reduction(std::string_view op, std::optional<Shape>& axes, Pattern operand) {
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
      match::op("sub", match::any(x), reduction("reduce_max", axes, match::same(x)));
  if (!match::op("exp", shifted)(powers) ||
      !reduction("reduce_sum", axes, match::same(powers))(node.input(1)) ||
      axes.value_or(Shape()).size() != 1) {
    return {};
  }
  return {builder.op("softmax", {x}, {{"axis", axes.value_or(Shape())}})};
}

Values normalized(Builder builder, Value centred, Value deviation) {
  if (!match::op("sqrt")(deviation)) {
    return {};
  }
  std::optional<Shape> axes;
  const Affine variance = affine_of(deviation.producer().input(0));
  const auto square = match::op("mul", match::same(centred), match::same(centred));
  if (variance.scale != 1 || !reduction("reduce_mean", axes, square)(variance.base)) {
    return {};
  }
  const Shape along = axes.value_or(Shape());
  Value x;
  const bool centres =
      match::op("sub", match::any(x), reduction("reduce_mean", axes, match::same(x)))(centred);
  return {builder.op("layer_norm", {centres ? x : centred},
                     {{"axes", along}, {"epsilon", variance.shift}, {"keep_mean", !centres}})};
}

Values recognise_layer_norm(Node node, Builder builder) {
  if (node.is("div")) {
    return normalized(builder, node.input(0), node.input(1));
  }
  Value centred;
  Value deviation;
  const auto is_one = [&](Value value) { return scalar_for(value, centred) == 1; };
  const auto pattern = match::either_order("mul", match::any(centred),
                                           match::op("div", is_one, match::any(deviation)));
  return pattern(node.output()) ? normalized(builder, centred, deviation) : Values();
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

Values attention(Builder builder, Value scores, Value mask, Value values) {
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
  Values results = attention(builder, scores, {}, node.input(1));
  if (const Node sum = scores.producer(); sum.is("add") && scores.only_user()) {
    for (size_t side = 0; side < 2 && results.empty(); ++side) {
      results = attention(builder, sum.input(side), sum.input(1 - side), node.input(1));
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
