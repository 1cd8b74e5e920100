// The composites of transformers: softmax, layer norm and attention.
#include "checks.hpp"

namespace hexrun::base {
namespace {

Types infer_softmax(Node node, Inputs inputs) {
  axis_of(node, inputs[0].rank);
  return same_type<Kind::kFloat>(node, inputs);
}

/// softmax(x) = e^(x - m) / Σ e^(x - m), where m = max(x), so that no exponential overflows.
Values lower_softmax(Node node, Builder builder) {
  const Term x(builder, node.input(0));
  const Term powers = (x - x.reduced("reduce_max", node.ints("axis"))).apply("exp");
  return {powers / powers.reduced("reduce_sum", node.ints("axis"))};
}

Types infer_layer_norm(Node node, Inputs inputs) {
  axes_of(node, inputs[0].rank);
  node.real("epsilon");
  return same_type<Kind::kFloat>(node, inputs);
}

/// Layer normalisation (Ba, Kiros and Hinton, 2016), with no scale or bias:
///
///   y = (x - mean) / sqrt(variance + epsilon)
///
/// With `keep_mean`, the mean is not subtracted, which makes it RMS norm (Zhang and Sennrich,
/// 2019).
Values lower_layer_norm(Node node, Builder builder) {
  const Dims axes = node.ints("axes");
  const Term x(builder, node.input(0));
  const Term centred = node.flag("keep_mean") ? x : x - x.reduced("reduce_mean", axes);
  const Term variance = (centred * centred).reduced("reduce_mean", axes);
  return {centred / (variance + node.real("epsilon")).apply("sqrt")};
}

enum Operand : uint8_t { kQueries, kKeys, kValues, kMask };

Type scores_of(Inputs inputs) {
  Type scores = matmul_type(inputs[kQueries], inputs[kKeys]);
  if (inputs.has(kMask)) {
    require_same_dtype(inputs[kQueries], inputs[kMask]);
    scores.shape = broadcast(scores.shape, inputs[kMask].shape());
  }
  return scores;
}

Types infer_attention(Node node, Inputs inputs) {
  node.real("scale");
  require_kind(inputs[kQueries], Kind::kFloat);
  return {matmul_type(scores_of(inputs).view(), inputs[kValues])};
}

/// Scaled dot-product attention (Vaswani and others, 2017). The keys arrive transposed.
///
///   y = softmax(scale × Q Kᵀ + mask) V
Values lower_attention(Node node, Builder builder) {
  const Term queries(builder, node.input(kQueries));
  const Term scaled = queries.with("matmul", node.input(kKeys)) * node.real("scale");
  const Term scores = node.input(kMask) ? scaled + node.input(kMask) : scaled;
  return {
      scores.apply("softmax", {{"axis", scores.rank() - 1}}).with("matmul", node.input(kValues))};
}

Cost attention_cost(Node /*node*/, Inputs inputs, const TensorView& output) {
  const Type scores = scores_of(inputs);
  return {static_cast<uint64_t>(scores.view().size()) * inputs[kQueries].shape().back() +
              static_cast<uint64_t>(output.size()) * scores.shape.back(),
          inputs.has(kMask) ? "AttentionMask" : "Attention"};
}

}  // namespace

Ops transformer_ops() {
  return {
      {.name = "softmax",
       .attributes = "axis",
       .infer = infer_softmax,
       .lower = lower_softmax,
       .cost = named_cost},
      {.name = "layer_norm",
       .attributes = "axes epsilon keep_mean",
       .infer = infer_layer_norm,
       .lower = lower_layer_norm,
       .cost = named_cost},
      {.name = "attention",
       .inputs = {3, 4},
       .attributes = "scale",
       .flags = HXR_OP_HAS_MACS,
       .infer = infer_attention,
       .lower = lower_attention,
       .cost = attention_cost},
  };
}

}  // namespace hexrun::base
