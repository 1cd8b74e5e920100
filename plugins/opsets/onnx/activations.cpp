// Functions of one element, as formulas.
#include <cmath>

#include "operands.hpp"

namespace hexrun::onnx {
namespace {

using Formula = Term (*)(Node, const Term&);

Op formula(const char* name, int32_t since, const char* attributes, Formula function) {
  return {.name = name,
          .since = since,
          .attributes = attributes,
          .lower = [=](Node node, Builder builder) {
            return Values{function(node, {builder, node.input(0)})};
          }};
}

/// The function of the first input, times the second.
Op gated(const char* name, int32_t since, const char* attributes, Formula function) {
  const auto lower = [=](Node node, Builder builder) {
    require(may_match(node.input(0).shape(), node.input(1).shape()), "its inputs differ in shape");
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

Term shrink(Node node, const Term& x) {
  const Term real = x.as(is_float(x.dtype()) ? x.dtype() : HXR_F64);
  const Term is_kept = real.number(node.real("lambd", 0.5)).with("less", real.apply("abs"));
  return is_kept.select(real - real.apply("sign") * node.real("bias", 0), real.number(0))
      .as(x.dtype());
}

Term reciprocal(Node /*node*/, const Term& x) { return x.number(1) / x; }

Term is_nan(Node /*node*/, const Term& x) {
  const Term wide = x.as(x.dtype() == HXR_F64 ? HXR_F64 : HXR_F32);
  return wide.with("equal", wide).apply("not");
}

Term is_inf(Node node, const Term& x) {
  const Term wide = x.as(x.dtype() == HXR_F64 ? HXR_F64 : HXR_F32);
  return wide.with("equal", node.flag("detect_positive", true) ? INFINITY : NAN)
      .with("or", wide.with("equal", node.flag("detect_negative", true) ? -INFINITY : NAN));
}

Values lower_prelu(Node node, Builder builder) {
  const Term x(builder, node.input(0));
  const Value slope = node.input(1);
  require_spreads(slope, x);
  if (const std::optional<double> alpha = slope.scalar(); alpha && x.dtype() == HXR_F32) {
    return {x.apply("leaky_relu", {{"alpha", *alpha}})};
  }
  return {x.with("prelu", slope)};
}

/// Nothing is dropped at inference. Before version 10, the mask has the data's type.
Values lower_dropout(Node node, Builder builder) {
  const Term x(builder, node.input(0));
  const bool trains = node.input(2) && node.input(2).scalar() != 0;
  supported_if(!trains || (node.input(1) && node.input(1).scalar() == 0),
               "training_mode is not implemented");
  const Term kept(builder, builder.scalar(1, node.version() < 10 ? x.dtype() : HXR_BOOL));
  return {x, kept.with("expand", x.apply("shape"))};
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
      formula("ThresholdedRelu", 10, "alpha", thresholded_relu),
      formula("Reciprocal", 6, "", reciprocal),
      formula("Shrink", 9, "bias lambd", shrink),
      gated("GeGLU", 29, "approximate", gelu),
      gated("SwiGLU", 28, "alpha", swish),
      formula("IsNaN", 9, "", is_nan),
      formula("IsInf", 10, "detect_positive detect_negative", is_inf),
      {.name = "PRelu", .since = 7, .inputs = 2, .lower = lower_prelu},
      {.name = "Dropout",
       .since = 7,
       .outputs = {1, 2},
       .attributes = "ratio",
       .lower = lower_dropout},
      {.name = "Dropout",
       .since = 12,
       .inputs = {1, 3},
       .outputs = {1, 2},
       .attributes = "seed",
       .constant_inputs = input_mask(1, 2),
       .lower = lower_dropout},
  };
}

}  // namespace hexrun::onnx
