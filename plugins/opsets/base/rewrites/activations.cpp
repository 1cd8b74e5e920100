// Recognises activations in the expanded forms that exporters write, and simplifies scalar
// arithmetic.
//
// Each activation is x times a gate of x:
//
//   SiLU        x × sigmoid(x)
//   GELU        x × (1 + erf(x / √2)) / 2                        Hendrycks and Gimpel, 2016
//   tanh GELU   x × (1 + tanh(√(2/π) (x + 0.044715 x³))) / 2     the same paper
//   hard swish  x × clamp(alpha x + beta, 0, 1)                  Howard and others, 2019
//
// Exporters spread the scalars over the nodes in many ways. So the gate is read as scale ×
// f(cubic(x)) + shift, and only those coefficients are compared.
#include <cmath>
#include <numbers>

#include "rewrites/rules.hpp"

namespace hexrun::base {
namespace {

/// The coefficients of a polynomial, from the constant term to the cubic one.
using Cubic = std::array<double, 4>;

std::optional<Cubic> multiplied(const Cubic& a, const Cubic& b) {
  Cubic product{};
  for (size_t i = 0; i < a.size(); ++i) {
    for (size_t j = 0; j < b.size(); ++j) {
      if (i + j < product.size()) {
        product[i + j] += a[i] * b[j];
      } else if (a[i] * b[j] != 0) {
        return std::nullopt;
      }
    }
  }
  return product;
}

/// Returns `value` as a polynomial in `x`, if at most `depth` levels of `add`, `mul` and `div` make
/// it one.
std::optional<Cubic> cubic_of(Value value, Value x, int depth = 6) {
  if (value == x) {
    return Cubic{0, 1};
  }
  if (const std::optional<double> number = scalar_for(value, x)) {
    return *number == 0 || is_moderate(*number) ? std::optional(Cubic{*number}) : std::nullopt;
  }
  const Node node = value.producer();
  if (depth == 0 || !is(node, OpKind::kAdd, OpKind::kMul, OpKind::kDiv)) {
    return std::nullopt;
  }
  const Binary op(node);
  auto a = cubic_of(op.a(), x, depth - 1);
  const auto b = cubic_of(op.b(), x, depth - 1);
  if (!a || !b || (is(node, OpKind::kDiv) && *b != Cubic{(*b)[0]})) {
    return std::nullopt;
  }
  if (is(node, OpKind::kAdd)) {
    std::ranges::transform(*a, *b, a->begin(), std::plus());
    return a;
  }
  return multiplied(*a, is(node, OpKind::kMul) ? *b : Cubic{1 / (*b)[0]});
}

/// Returns the activation whose gate is `gate`, which holds every factor of x, or nothing.
Values gated(Builder builder, Value x, const Affine& gate) {
  const Node function = gate.base.producer();
  const auto argument = function && function.num_inputs() == 1 && gate.base.only_user()
                            ? cubic_of(first_input(function), x)
                            : std::nullopt;
  if (!argument) {
    return {};
  }
  const auto gate_is = [&](auto kind, double scale, double shift, const Cubic& of) {
    return is(function, kind) && is_about(gate.scale, scale) && is_about(gate.shift, shift) &&
           std::ranges::equal(*argument, of, is_about);
  };
  const double root = std::sqrt(2 / std::numbers::pi);
  if (gate_is(ActivationKind::kSigmoid, 1, 0, {0, 1})) {
    return {builder.op("silu", {x})};
  }
  if (gate_is(OpKind::kErf, 0.5, 0.5, {0, 1 / std::numbers::sqrt2})) {
    return {builder.op("gelu", {x})};
  }
  if (gate_is(ActivationKind::kTanh, 0.5, 0.5, {0, root, 0, 0.044715 * root})) {
    return {builder.op("gelu_tanh", {x})};
  }
  if (gate_is(ActivationKind::kHardSigmoid, 1, 0, {0, 1})) {
    const Activation hard(function);
    return {builder.op("hard_swish", {x}, {{"alpha", hard.alpha()}, {"beta", hard.beta()}})};
  }
  if (!is(function, ActivationKind::kClamp)) {
    return {};
  }
  const auto [bottom, top] = *Activation(function).clamp_bounds();
  const auto [beta, alpha, square, cube] = *argument;
  if (bottom == 0 && top > 0 && std::isfinite(top) &&
      gate_is(ActivationKind::kClamp, 1 / top, 0, {beta, alpha})) {
    return {builder.op("hard_swish", {x}, {{"alpha", alpha / top}, {"beta", beta / top}})};
  }
  return {};
}

Values recognise_gated(Node node, Builder builder) {
  const Affine outer = affine_of(node.output());
  const Node product = outer.base.producer();
  if (outer.shift != 0 || !is(product, OpKind::kMul) ||
      (product != node && !outer.base.only_user())) {
    return {};
  }
  const Binary mul(product);
  for (const Value operand : {mul.a(), mul.b()}) {
    const Affine x = inner_affine_of(operand);
    const Affine gate = inner_affine_of(mul.other_than(operand));
    const double factor = outer.scale * x.scale;
    Values results =
        x.shift == 0 ? gated(builder, x.base, {gate.base, factor * gate.scale, factor * gate.shift})
                     : Values();
    if (!results.empty()) {
      return results;
    }
  }
  return {};
}

Values multiply_out_power(Node node, Builder builder) {
  const Binary op(node);
  const Term x(builder, op.a());
  const double exponent = scalar_for(op.b(), x).value_or(0);
  if (exponent != 2 && exponent != 3) {
    return {};
  }
  return {exponent == 2 ? x * x : x * x * x};
}

/// Drops x × 1, x / 1 and x + 0. Adding 0 turns -0 into 0, which a later division could detect, so
/// that sum is dropped only before a matmul.
Values drop_identity(Node node, Builder /*builder*/) {
  const Binary op(node);
  const Affine step = affine_of(node.output());
  const bool is_direct = step.base == op.a() || step.base == op.b();
  if (!is_direct || step.scale != 1 || step.shift != 0) {
    return {};
  }
  const bool sign_is_lost = is(node.output().only_user(), OpKind::kMatMul);
  return !is(node, OpKind::kAdd) || sign_is_lost ? Values{step.base} : Values();
}

}  // namespace

Rules activation_rules() {
  return {{OpKind::kMul, recognise_gated},    {OpKind::kDiv, recognise_gated},
          {OpKind::kPow, multiply_out_power}, {OpKind::kMul, drop_identity},
          {OpKind::kDiv, drop_identity},      {OpKind::kAdd, drop_identity}};
}

}  // namespace hexrun::base
