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
auto kept_reduction(OpKind kind, std::optional<Shape>& axes, Pattern operand) {
  return [=, &axes](Value value) {
    if (!match_op(kind, operand)(value) || !Reduce(value.producer()).keep_dims()) {
      return false;
    }
    Shape own = value.producer().ints("axes", {});
    std::ranges::sort(own);
    axes = axes.value_or(own);
    return axes == own;
  };
}

Values recognise_softmax(Node node, Builder builder) {
  const Binary op(node);
  Value x;
  std::optional<Shape> axes;
  const Value powers = op.a();
  const auto shifted = match_op(OpKind::kSub, match::any(x),
                                kept_reduction(OpKind::kReduceMax, axes, match::same(x)));
  if (!match_op(OpKind::kExp, shifted)(powers) ||
      !kept_reduction(OpKind::kReduceSum, axes, match::same(powers))(op.b()) ||
      axes.value_or(Shape()).size() != 1) {
    return {};
  }
  return {builder.op("softmax", {x}, {{"axis", axes.value_or(Shape())}})};
}

Values fused_layer_norm(Builder builder, Value centred, Value deviation) {
  if (!match_op(OpKind::kSqrt)(deviation)) {
    return {};
  }
  std::optional<Shape> axes;
  const Affine variance = affine_of(Unary(deviation.producer()).x());
  const auto is_centred = [&](Value value) { return are_alike(value, centred); };
  const auto square = match_op(OpKind::kMul, is_centred, is_centred);
  if (variance.scale != 1 || !kept_reduction(OpKind::kReduceMean, axes, square)(variance.base)) {
    return {};
  }
  const Shape along = axes.value_or(Shape());
  Value x;
  const auto is_x = [&](Value value) { return are_alike(value, x); };
  const bool centres = match_op(OpKind::kSub, match::any(x),
                                kept_reduction(OpKind::kReduceMean, axes, is_x))(centred);
  return {builder.op("layer_norm", {centres ? x : centred},
                     {{"axes", along}, {"epsilon", variance.shift}, {"keep_mean", !centres}})};
}

Values recognise_layer_norm(Node node, Builder builder) {
  const Binary op(node);
  if (is(node, OpKind::kDiv)) {
    return fused_layer_norm(builder, op.a(), op.b());
  }
  Value centred;
  Value deviation;
  const auto is_one = [&](Value value) { return scalar_for(value, centred) == 1; };
  const auto pattern = match::either_order(op_name(OpKind::kMul), match::any(centred),
                                           match_op(OpKind::kDiv, is_one, match::any(deviation)));
  return pattern(node.output()) ? fused_layer_norm(builder, centred, deviation) : Values();
}

/// Moves a scalar factor of `value` into `scale`, and returns the rest. A factor far from 1 stays,
/// because it could overflow in its new place.
Value unscaled(Value value, double& scale) {
  const Affine affine = inner_affine_of(value);
  if (affine.shift != 0 || std::abs(std::log2(std::abs(affine.scale))) > 16) {
    return value;
  }
  scale *= affine.scale;
  return affine.base;
}

std::optional<AttentionParts> attention_parts(Value scores, Value mask, Value values) {
  double scale = 1;
  Value product;
  if (!scores.only_user() ||
      !match::inner(product, match_op(OpKind::kMatMul))(unscaled(scores, scale))) {
    return std::nullopt;
  }
  const MatMul qk(product.producer());
  const Value queries = unscaled(qk.a(), scale);
  const Value keys = unscaled(qk.b(), scale);
  // A constant matrix is better packed once, by a plain matmul.
  if (keys.is_constant() || values.is_constant()) {
    return std::nullopt;
  }
  return AttentionParts{queries, keys, values, mask, scale};
}

std::optional<AttentionParts> attention_parts(Value scores, Value values) {
  std::optional<AttentionParts> parts = attention_parts(scores, {}, values);
  if (parts || !is(scores.producer(), OpKind::kAdd) || !scores.only_user()) {
    return parts;
  }
  // Either term of the sum may be the mask.
  const Binary sum(scores.producer());
  parts = attention_parts(sum.a(), sum.b(), values);
  return parts ? parts : attention_parts(sum.b(), sum.a(), values);
}

/// Matches where(is_nan(weights), 0, weights), with which PyTorch zeroes the rows that see no key.
Value guarded_weights(Value value) {
  Value weights;
  const auto is_nan =
      match_op(OpKind::kNot, match_op(OpKind::kEqual, match::any(weights), match::same(weights)));
  const auto is_zero = [&](Value fill) { return scalar_for(fill, weights) == 0; };
  const bool is_guard = match_op(OpKind::kWhere, is_nan, is_zero, match::same(weights))(value);
  return is_guard && !weights.is_output() && weights.users().size() == 3 ? weights : Value();
}

Values recognise_attention(Node node, Builder builder) {
  const MatMul op(node);
  const Value guarded = guarded_weights(op.a());
  const Value weights = guarded ? guarded : op.a();
  Value scores;
  if (!op.a().only_user() || !match_op(OpKind::kSoftmax, match::any(scores))(weights) ||
      Softmax(weights.producer()).axis() != weights.rank() - 1) {
    return {};
  }
  const std::optional<AttentionParts> parts = attention_parts(scores, op.b());
  if (!parts) {
    return {};
  }
  Values decoder = as_decoder(builder, *parts, guarded ? SoftmaxGuard::kNan : SoftmaxGuard::kNone);
  if (guarded || !decoder.empty()) {
    return decoder;
  }
  return {builder.op("attention", {parts->queries, parts->keys, parts->values, parts->mask},
                     {{"scale", parts->scale}})};
}

}  // namespace

Rules transformer_rules() {
  return {{OpKind::kDiv, recognise_softmax},
          {OpKind::kDiv, recognise_layer_norm},
          {OpKind::kMul, recognise_layer_norm},
          {OpKind::kMatMul, recognise_attention}};
}

}  // namespace hexrun::base
