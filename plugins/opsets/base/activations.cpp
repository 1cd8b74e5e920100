// Composite activations. A backend may run one whole; the others get its lowering.
#include <cmath>
#include <numbers>

#include "checks.hpp"

namespace hexrun::base {
namespace {

Term hard_sigmoid(Node node, const Term& x) {
  return (x * node.real("alpha") + node.real("beta")).apply("clamp", {{"min", 0.0}, {"max", 1.0}});
}

Term hard_swish(Node node, const Term& x) { return x * hard_sigmoid(node, x); }

Term silu(Node /*node*/, const Term& x) { return x * x.apply("sigmoid"); }

Term leak(const Term& x, const auto& slope) { return x.with("less", 0).select(x * slope, x); }

Term leaky_relu(Node node, const Term& x) { return leak(x, node.real("alpha")); }

Term gelu(Node /*node*/, const Term& x) {
  return x * ((x / std::numbers::sqrt2).apply("erf") * 0.5 + 0.5);
}

Term gelu_tanh(Node /*node*/, const Term& x) {
  const Term cubic = x * (x * x * 0.044715 + 1) * std::sqrt(2 / std::numbers::pi);
  return x * (cubic.apply("tanh") * 0.5 + 0.5);
}

Op activation(const char* name, const char* attributes, Term (*formula)(Node, const Term&)) {
  return {.name = name,
          .attributes = attributes,
          .infer = same_type<Kind::kFloat>,
          .lower =
              [=](Node node, Builder builder) {
                return Values{formula(node, {builder, node.input(0)})};
              },
          .cost = named_cost};
}

Types infer_prelu(Node /*node*/, Inputs inputs) {
  require_kind(inputs[0], Kind::kNumber);
  require_same_dtype(inputs[0], inputs[1]);
  require_broadcasts_to(inputs[1].shape(), inputs[0].shape());
  return {inputs[0]};
}

Values lower_prelu(Node node, Builder builder) {
  return {leak({builder, node.input(0)}, node.input(1))};
}

}  // namespace

Ops activation_ops() {
  return {
      activation("silu", "", silu),
      activation("gelu", "", gelu),
      activation("gelu_tanh", "", gelu_tanh),
      activation("leaky_relu", "alpha", leaky_relu),
      activation("hard_sigmoid", "alpha beta", hard_sigmoid),
      activation("hard_swish", "alpha beta", hard_swish),
      {.name = "prelu",
       .inputs = 2,
       .infer = infer_prelu,
       .lower = lower_prelu,
       .cost = named_cost},
  };
}

}  // namespace hexrun::base
