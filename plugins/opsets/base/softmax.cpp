// The composite `softmax`.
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

}  // namespace

Ops softmax_ops() {
  return {
      {.name = op_name(OpKind::kSoftmax),
       .attributes = "axis",
       .infer = infer_softmax,
       .lower = lower_softmax,
       .cost = named_cost},
  };
}

}  // namespace hexrun::base
