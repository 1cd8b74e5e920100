// The composite `attention`, which a backend may run as one fused kernel.
#include "checks.hpp"

namespace hexrun::base {
namespace {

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
  return {scores.apply("softmax", {{"axis", scores.rank() - 1}}).with("matmul", op.values())};
}

Cost attention_cost(Node node, Inputs inputs, const TensorView& output) {
  const Attention op(node);
  const Type scores = scores_of(op, inputs);
  return {static_cast<uint64_t>(scores.view().size()) * inputs[op.queries()].shape().back() +
              static_cast<uint64_t>(output.size()) * scores.shape.back(),
          inputs.has(op.mask()) ? "AttentionMask" : "Attention"};
}

}  // namespace

Ops attention_ops() {
  return {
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
