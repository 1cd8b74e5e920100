// Composite activations. A backend may run one whole; the others get its lowering.
#include "checks.hpp"

namespace hexrun::base {
namespace {

Value hard_sigmoid(Builder builder, Value x, double alpha, double beta) {
  const Value scaled = builder.op("mul", {x, builder.scalar(alpha, x.dtype())});
  const Value shifted = builder.op("add", {scaled, builder.scalar(beta, x.dtype())});
  return builder.op("clamp", {shifted}, {{"min", 0.0}, {"max", 1.0}});
}

Values lower_hard_sigmoid(Node node, Builder builder) {
  return {hard_sigmoid(builder, node.input(0), node.real("alpha"), node.real("beta"))};
}

Values lower_hard_swish(Node node, Builder builder) {
  return {builder.op("mul", {node.input(0), lower_hard_sigmoid(node, builder)[0]})};
}

Values lower_silu(Node node, Builder builder) {
  const Value x = node.input(0);
  return {builder.op("mul", {x, builder.op("sigmoid", {x})})};
}

Values lower_leaky_relu(Node node, Builder builder) {
  const Value x = node.input(0);
  const Value negative = builder.op("less", {x, builder.scalar(0, x.dtype())});
  const Value leaked = builder.op("mul", {x, builder.scalar(node.real("alpha"), x.dtype())});
  return {builder.op("where", {negative, leaked, x})};
}

Types infer_softmax(Node node, Inputs inputs) {
  axis_of(node, inputs[0].rank);
  return same_type<Kind::kFloat>(node, inputs);
}

/// The largest element is subtracted first, so that no exponential overflows.
Values lower_softmax(Node node, Builder builder) {
  const Value x = node.input(0);
  const sdk::Attributes along{{"axes", node.integer("axis")}, {"keep_dims", true}};
  const Value shifted = builder.op("sub", {x, builder.op("reduce_max", {x}, along)});
  const Value powers = builder.op("exp", {shifted});
  return {builder.op("div", {powers, builder.op("reduce_sum", {powers}, along)})};
}

Op activation(const char* name, const char* attributes, sdk::Replace lower) {
  return {.name = name,
          .attributes = attributes,
          .infer = same_type<Kind::kFloat>,
          .lower = std::move(lower),
          .cost = named_cost};
}

}  // namespace

Ops activation_ops() {
  return {
      activation("silu", "", lower_silu),
      activation("leaky_relu", "alpha", lower_leaky_relu),
      activation("hard_sigmoid", "alpha beta", lower_hard_sigmoid),
      activation("hard_swish", "alpha beta", lower_hard_swish),
      {.name = "softmax", .attributes = "axis", .infer = infer_softmax, .lower = lower_softmax},
  };
}

}  // namespace hexrun::base
