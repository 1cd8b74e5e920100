// The definitions of the activations in the SDK's table `kActivations`, and of `prelu`.
//
// A primitive has a reference kernel. A composite has a formula instead: a backend may run it
// whole, and any other backend gets the formula's nodes.
#include <cmath>
#include <numbers>

#include "unary.hpp"

namespace hexrun::base {
namespace {

Term hard_sigmoid(const Activation& op, const Term& x) {
  return (x * op.alpha() + op.beta()).apply("clamp", {{"min", 0.0}, {"max", 1.0}});
}

Term hard_swish(const Activation& op, const Term& x) { return x * hard_sigmoid(op, x); }

Term silu(const Activation& /*op*/, const Term& x) { return x * x.apply("sigmoid"); }

Term leak(const Term& x, const auto& slope) { return x.with("less", 0).select(x * slope, x); }

Term leaky_relu(const Activation& op, const Term& x) { return leak(x, op.alpha()); }

Term gelu(const Activation& /*op*/, const Term& x) {
  return x * ((x / std::numbers::sqrt2).apply("erf") * 0.5 + 0.5);
}

Term gelu_tanh(const Activation& /*op*/, const Term& x) {
  const Term cubic = x * (x * x * 0.044715 + 1) * std::sqrt(2 / std::numbers::pi);
  return x * (cubic.apply("tanh") * 0.5 + 0.5);
}

Op composite(ActivationKind kind, Term (*formula)(const Activation&, const Term&)) {
  const auto lower = [=](Node node, Builder builder) {
    const Activation op(node);
    return Values{formula(op, {builder, op.x()})};
  };
  return {
      .name = op_name(kind), .infer = same_type<Kind::kFloat>, .lower = lower, .cost = named_cost};
}

Types infer_clamp(Node node, Inputs inputs) {
  const auto [min, max] = *Activation(node).clamp_bounds();
  require(!std::isnan(min) && !std::isnan(max),
          "the bounds 'min' and 'max' must not be NaN, but are ", Decimal{min}, " and ",
          Decimal{max});
  return same_type<Kind::kFloat>(node, inputs);
}

Cost clamp_cost(Node node, Inputs /*inputs*/, const TensorView& /*output*/) {
  return {0, Activation(node).clamp_bounds() == ClampBounds{0, 6} ? "Relu6" : "Clamp"};
}

/// A NaN stays a NaN, and `max` wins if the bounds cross.
void run_clamp(Node node, Call call) {
  const ClampBounds bounds = *Activation(node).clamp_bounds();
  map_elements<Kind::kFloat>(
      call, [&](double x) { return std::min(std::max(x, bounds.min), bounds.max); });
}

/// The switch has no `default`, so the compiler reports an activation that lacks a definition.
Op define_activation(ActivationKind kind) {
  switch (kind) {
    case ActivationKind::kRelu:
      return unary<Kind::kNumber>(kind, [](auto x) { return std::max<decltype(x)>(x, 0); });
    case ActivationKind::kClamp:
      return {.name = op_name(kind), .infer = infer_clamp, .cost = clamp_cost, .run = run_clamp};
    case ActivationKind::kSigmoid:
      return unary<Kind::kFloat>(kind, [](double x) { return 1 / (1 + std::exp(-x)); });
    case ActivationKind::kTanh:
      return unary<Kind::kFloat>(kind, [](double x) { return std::tanh(x); });
    case ActivationKind::kLeakyRelu:
      return composite(kind, leaky_relu);
    case ActivationKind::kHardSigmoid:
      return composite(kind, hard_sigmoid);
    case ActivationKind::kSilu:
      return composite(kind, silu);
    case ActivationKind::kHardSwish:
      return composite(kind, hard_swish);
    case ActivationKind::kGelu:
      return composite(kind, gelu);
    case ActivationKind::kGeluTanh:
      return composite(kind, gelu_tanh);
  }
  fail(HXR_ERROR_INTERNAL, "the activation '", op_name(kind), "' has no definition");
}

/// Returns the names of an activation's parameters, in the form of `Op::attributes`. The string
/// lives as long as the plugin.
const char* attributes_of(ActivationKind kind) {
  static const auto lists = [] {
    std::vector<std::string> all;
    for (const ActivationInfo& row : kActivations) {
      std::vector<std::string_view> names;
      for (const ActivationParameter& parameter : row.parameters()) {
        names.emplace_back(parameter.name);
      }
      all.push_back(join(names, " "));
    }
    return all;
  }();
  return lists[static_cast<size_t>(kind)].c_str();
}

Types infer_prelu(Node node, Inputs inputs) {
  const TensorView x = inputs[Binary(node).a()];
  const TensorView slopes = inputs[Binary(node).b()];
  require_kind(x, Kind::kNumber);
  require_same_dtype(x, slopes);
  require_broadcasts_to(slopes.shape(), x.shape());
  return {x};
}

Values lower_prelu(Node node, Builder builder) {
  const Binary prelu(node);
  return {leak({builder, prelu.a()}, prelu.b())};
}

}  // namespace

Ops activation_ops() {
  Ops ops{{.name = op_name(OpKind::kPrelu),
           .inputs = 2,
           .infer = infer_prelu,
           .lower = lower_prelu,
           .cost = named_cost}};
  for (const ActivationInfo& row : kActivations) {
    ops.push_back(define_activation(row.kind));
    ops.back().attributes = attributes_of(row.kind);
  }
  return ops;
}

}  // namespace hexrun::base
