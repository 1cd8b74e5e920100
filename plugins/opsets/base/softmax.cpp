// The composites `softmax` and `log_softmax`.
#include "checks.hpp"

namespace hexrun::base {
namespace {

Types infer_softmax(Node node, Inputs inputs) {
  axis_of(node, inputs[first_input(node)].rank);
  return same_type<Kind::kFloat>(node, inputs);
}

/// softmax(x) = e^(x - m) / Σ e^(x - m), where m = max(x), so that no exponential overflows.
Values lower_softmax(Node node, Builder builder) {
  const Softmax op(node);
  const Term x(builder, op.x());
  const Term powers = (x - x.reduced("reduce_max", node.ints("axis"))).apply("exp");
  return {powers / powers.reduced("reduce_sum", node.ints("axis"))};
}

/// Log-softmax, with a compensated sum. With s = x - max(x) and r = relu(s + 1):
///
///   log_softmax(x) = s - log(Σ e^s) = s - log1p(Σ (e^s - r) + (Σ r - 1))
///
/// The largest element adds exactly 1 to Σ e^s, which would round the small terms away. The ramp r
/// is also 1 there, so taking it out of each term and summing it apart keeps their digits.
Values lower_log_softmax(Node node, Builder builder) {
  const Term x(builder, LogSoftmax(node).x());
  const auto total = [&](const Term& terms) {
    return terms.reduced("reduce_sum", node.ints("axis"));
  };
  const Term shifted = x - x.reduced("reduce_max", node.ints("axis"));
  const Term ramp = (shifted + 1).apply("relu");
  return {shifted - (total(shifted.apply("exp") - ramp) + (total(ramp) - 1)).apply("log1p")};
}

}  // namespace

Ops softmax_ops() {
  return {
      {.name = op_name(OpKind::kSoftmax),
       .attributes = "axis",
       .infer = infer_softmax,
       .lower = lower_softmax,
       .cost = named_cost},
      {.name = op_name(OpKind::kLogSoftmax),
       .attributes = "axis",
       .infer = infer_softmax,
       .lower = lower_log_softmax,
       .cost = named_cost},
  };
}

}  // namespace hexrun::base
