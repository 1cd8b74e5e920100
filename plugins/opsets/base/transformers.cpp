// The composites of transformers: softmax, layer norm and attention.
#include "checks.hpp"

namespace hexrun::base {
namespace {

Types infer_softmax(Node node, Inputs inputs) {
const Softmax op(node);
  axis_of(node, inputs[op.x()].rank);
  return same_type<Kind::kFloat>(node, inputs);
}

/// softmax(x) = e^(x - m) / Σ e^(x - m), where m = max(x), so that no exponential overflows.
Values lower_softmax(Node node, Builder builder) {
const Softmax op(node);
  const Term x(builder, op.x());
  const Term powers = (x - x.reduced("reduce_max", node.ints("axis"))).apply("exp");
  return {powers / powers.reduced("reduce_sum", node.ints("axis"))};
}

Types infer_layer_norm(Node node, Inputs inputs) {
const LayerNorm op(node);
  axes_of(node, inputs[op.x()].rank);
  op.epsilon();  // This throws if the attribute is missing.
return same_type<Kind::kFloat>(node, inputs);
}

/// Layer normalisation (Ba, Kiros and Hinton, 2016), with no scale or bias:
///
///   y = (x - mean) / sqrt(variance + epsilon)
///
/// With `keep_mean`, the mean is not subtracted, which makes it RMS norm (Zhang and Sennrich,
/// 2019).
Values lower_layer_norm(Node node, Builder builder) {
const LayerNorm op(node);
  const Dims axes = op.axes();
  const Term x(builder, op.x());
  const Term centred = op.keep_mean() ? x : x - x.reduced("reduce_mean", axes);
  const Term variance = (centred * centred).reduced("reduce_mean", axes);
  return {centred / (variance + op.epsilon()).apply("sqrt")};
}



Type scores_of(const Attention& op, Inputs inputs) {
  Type scores = matmul_type(inputs[op.queries()], inputs[op.keys()]);
  if (inputs.has(op.mask())) {
    require_same_dtype(inputs[op.queries()], inputs[op.mask()]);
    scores.shape = broadcast(scores.shape, inputs[op.mask()].shape());
  }
  return scores;
}

Types infer_attention(Node node, Inputs inputs) {
const Attention op(node);
  op.scale();  // This throws if the attribute is missing.
require_kind(inputs[op.queries()], Kind::kFloat);
  return {matmul_type(scores_of(op, inputs).view(), inputs[op.values()])};
}

/// Scaled dot-product attention (Vaswani and others, 2017). The keys arrive transposed.
///
///   y = softmax(scale × Q Kᵀ + mask) V
Values lower_attention(Node node, Builder builder) {
const Attention op(node);
  const Term queries(builder, op.queries());
  const Term scaled = queries.with("matmul", op.keys()) * op.scale();
  const Term scores = op.mask() ? scaled + op.mask() : scaled;
  return {
      scores.apply("softmax", {{"axis", scores.rank() - 1}}).with("matmul", op.values())};
}

Cost attention_cost(Node node, Inputs inputs, const TensorView& output) {
const Attention op(node);
  const Type scores = scores_of(op, inputs);
  return {static_cast<uint64_t>(scores.view().size()) * inputs[op.queries()].shape().back() +
              static_cast<uint64_t>(output.size()) * scores.shape.back(),
          inputs.has(op.mask()) ? "AttentionMask" : "Attention"};
}

}  // namespace

Ops transformer_ops() {
  return {
      {.name = op_name(OpKind::kSoftmax),
       .attributes = "axis",
       .infer = infer_softmax,
       .lower = lower_softmax,
       .cost = named_cost},
      {.name = op_name(OpKind::kLayerNorm),
       .attributes = "axes epsilon keep_mean",
       .infer = infer_layer_norm,
       .lower = lower_layer_norm,
       .cost = named_cost},
      {.name = op_name(OpKind::kAttention),
       .inputs = {3, 4},
       .attributes = "scale",
       .flags = HXR_OP_HAS_MACS,
       .infer = infer_attention,
       .lower = lower_attention,
       .cost = attention_cost},
  };
}

}  // namespace hexrun::base
