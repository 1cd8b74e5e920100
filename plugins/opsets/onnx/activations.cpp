// ONNX's activations (LeakyRelu, Gelu, Elu, PRelu and so on), the gated GeGLU and SwiGLU, and a few
// other elementwise operators that are short formulas.
#include <cmath>

#include "operands.hpp"

namespace hexrun::onnx {
namespace {

/// Defines a gated linear unit: the function of the first input, times the second.
Op gated(const char* name, int32_t since, const char* attributes, Formula function) {
  const auto lower = [=](Node node, Builder builder) {
    require(may_match(node.input(0).shape(), node.input(1).shape()),
            "the gate and the value must have one shape, but are ", node.input(0).shape(), " and ",
            node.input(1).shape());
    return Values{function(node, {builder, node.input(0)}) * node.input(1)};
  };
  return {.name = name, .since = since, .inputs = 2, .attributes = attributes, .lower = lower};
}

Term leaky_relu(Node node, const Term& x) {
  return x.apply("leaky_relu", {{"alpha", node.real("alpha", 0.01F)}});
}

Term hard_sigmoid(Node node, const Term& x) {
  return x.apply("hard_sigmoid",
                 {{"alpha", node.real("alpha", 0.2F)}, {"beta", node.real("beta", 0.5)}});
}

Term hard_swish(Node /*node*/, const Term& x) {
  return x.apply("hard_swish", {{"alpha", 1.0 / 6}, {"beta", 0.5}});
}

Term swish(Node node, const Term& x) { return x * (x * node.real("alpha", 1)).apply("sigmoid"); }

Term gelu(Node node, const Term& x) {
  return x.apply(choice_of(node, "approximate", {"none", "tanh"}) == "tanh" ? "gelu_tanh" : "gelu");
}

Term exponential_below_zero(const Term& x, double alpha, double width = 1) {
  return x.apply("elu", {{"alpha", alpha}, {"width", width}});
}

Term elu(Node node, const Term& x) { return exponential_below_zero(x, node.real("alpha", 1)); }

Term celu(Node node, const Term& x) {
  return exponential_below_zero(x, node.real("alpha", 1), node.real("alpha", 1));
}

Term selu(Node node, const Term& x) {
  return exponential_below_zero(x, node.real("alpha", 1.6732632F)) * node.real("gamma", 1.050701F);
}

Term mish(Node /*node*/, const Term& x) { return x * x.apply("softplus").apply("tanh"); }

Term thresholded_relu(Node node, const Term& x) {
  return x.apply("thresholded_relu", {{"threshold", node.real("alpha", 1)}, {"fill", 0.0}});
}

/// With a negative `lambd` the two sides overlap, and the lower one wins.
Term shrink(Node node, const Term& x) {
  const Term real = x.as(is_float(x.dtype()) ? x.dtype() : HXR_F64);
  const double lambd = node.real("lambd", 0.5);
  const double bias = node.real("bias", 0);
  const Term upper = real.number(lambd).with("less", real).select(real - bias, real.number(0));
  return real.with("less", -lambd).select(real + bias, upper).as(x.dtype());
}

Term reciprocal(Node /*node*/, const Term& x) { return x.number(1) / x; }

Term is_nan(Node /*node*/, const Term& x) {
  const Term wide = base::as_f32_or_f64(x);
  return wide.with("equal", wide).apply("not");
}

Term is_inf(Node node, const Term& x) {
  const Term wide = base::as_f32_or_f64(x);
  return wide.with("equal", node.flag("detect_positive", true) ? INFINITY : NAN)
      .with("or", wide.with("equal", node.flag("detect_negative", true) ? -INFINITY : NAN));
}

Values lower_prelu(Node node, Builder builder) {
  const Term x(builder, node.input(0));
  const Value slope = node.input(1);
  require_broadcasts_to(slope.shape(), x.shape());
  if (const std::optional<double> alpha = slope.scalar(); alpha && x.dtype() == HXR_F32) {
    return {x.apply("leaky_relu", {{"alpha", *alpha}})};
  }
  return {x.with("prelu", slope)};
}

}  // namespace

Ops activation_ops() {
  return {
      formula("LeakyRelu", 6, "alpha", leaky_relu),
      formula("HardSigmoid", 6, "alpha beta", hard_sigmoid),
      formula("HardSwish", 14, "", hard_swish),
      formula("Swish", 24, "alpha", swish),
      formula("Gelu", 20, "approximate", gelu),
      formula("Elu", 6, "alpha", elu),
      formula("Celu", 12, "alpha", celu),
      formula("Selu", 6, "alpha gamma", selu),
      formula("Mish", 18, "", mish),
      formula("ThresholdedRelu", 1, "alpha", thresholded_relu),
      formula("Reciprocal", 6, "", reciprocal),
      formula("Shrink", 9, "bias lambd", shrink),
      gated("GeGLU", 29, "approximate", gelu),
      gated("SwiGLU", 28, "alpha", swish),
      formula("IsNaN", 9, "", is_nan),
      formula("IsInf", 10, "detect_positive detect_negative", is_inf),
      {.name = "PRelu", .since = 7, .inputs = 2, .lower = lower_prelu},
  };
}

}  // namespace hexrun::onnx
