// The composite `layer_norm`, which is also RMS norm.
#include "checks.hpp"

namespace hexrun::base {
namespace {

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

}  // namespace

Ops layer_norm_ops() {
  return {
      {.name = op_name(OpKind::kLayerNorm),
       .attributes = "axes epsilon keep_mean",
       .infer = infer_layer_norm,
       .lower = lower_layer_norm,
       .cost = named_cost},
  };
}

}  // namespace hexrun::base
