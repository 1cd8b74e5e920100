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

/// Coefficients, from the constant to the cubic.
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

/// `value` as a polynomial of `x`, if a few sums, products and quotients make it one.
std::optional<Cubic> cubic_of(Value value, Value x, int depth = 6) {
  if (value == x) {
    return Cubic{0, 1};
  }
  if (const std::optional<double> number = scalar_for(value, x)) {
    return *number == 0 || is_moderate(*number) ? std::optional(Cubic{*number}) : std::nullopt;
  }
  const Node node = value.producer();
  if (depth == 0 || !(node.is("add") || node.is("mul") || node.is("div"))) {
    return std::nullopt;
  }
  auto a = cubic_of(node.input(0), x, depth - 1);
  const auto b = cubic_of(node.input(1), x, depth - 1);
  if (!a || !b || (node.is("div") && *b != Cubic{(*b)[0]})) {
    return std::nullopt;
  }
  if (node.is("add")) {
    std::ranges::transform(*a, *b, a->begin(), std::plus());
    return a;
  }
  return multiplied(*a, node.is("mul") ? *b : Cubic{1 / (*b)[0]});
}

/// Returns the activation whose gate is `gate`, which holds every factor of x, or nothing.
Values gated(Builder builder, Value x, const Affine& gate) {
  const Node function = gate.base.producer();
  const auto argument = function && function.num_inputs() == 1 && gate.base.only_user()
                            ? cubic_of(function.input(0), x)
                            : std::nullopt;
  if (!argument) {
    return {};
  }
  const auto is = [&](std::string_view op, double scale, double shift, const Cubic& of) {
    return function.is(op) && is_about(gate.scale, scale) && is_about(gate.shift, shift) &&
           std::ranges::equal(*argument, of, is_about);
  };
  const double root = std::sqrt(2 / std::numbers::pi);
  if (is("sigmoid", 1, 0, {0, 1})) {
    return {builder.op("silu", {x})};
  }
  if (is("erf", 0.5, 0.5, {0, 1 / std::numbers::sqrt2})) {
    return {builder.op("gelu", {x})};
  }
  if (is("tanh", 0.5, 0.5, {0, root, 0, 0.044715 * root})) {
    return {builder.op("gelu_tanh", {x})};
  }
  if (is("hard_sigmoid", 1, 0, {0, 1})) {
    return {builder.op("hard_swish", {x},
                       {{"alpha", function.real("alpha")}, {"beta", function.real("beta")}})};
  }
  const double top = function.is("clamp") && function.real("min") == 0 ? function.real("max") : 0;
  const auto [beta, alpha, square, cube] = *argument;
  if (top > 0 && std::isfinite(top) && is("clamp", 1 / top, 0, {beta, alpha})) {
    return {builder.op("hard_swish", {x}, {{"alpha", alpha / top}, {"beta", beta / top}})};
  }
  return {};
}

Values recognise_gated(Node node, Builder builder) {
  const Affine outer = affine_of(node.output());
  const Node product = outer.base.producer();
  if (outer.shift != 0 || !product.is("mul") || (product != node && !outer.base.only_user())) {
    return {};
  }
  for (const size_t side : {0, 1}) {
    const Affine x = inner_affine_of(product.input(side));
    const Affine gate = inner_affine_of(product.input(1 - side));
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
  const Term x(builder, node.input(0));
  const double exponent = scalar_for(node.input(1), x).value_or(0);
  if (exponent != 2 && exponent != 3) {
    return {};
  }
  return {exponent == 2 ? x * x : x * x * x};
}

/// Adding 0 turns -0 into 0, which only a later division could tell, so sums are left alone then.
Values drop_identity(Node node, Builder /*builder*/) {
  const Affine step = affine_of(node.output());
  const bool is_direct = step.base == node.input(0) || step.base == node.input(1);
  if (!is_direct || step.scale != 1 || step.shift != 0) {
    return {};
  }
  const bool sign_is_lost = node.output().only_user().is("matmul");
  return !node.is("add") || sign_is_lost ? Values{step.base} : Values();
}

}  // namespace

Rules activation_rules() {
  return {{"mul", recognise_gated}, {"div", recognise_gated}, {"pow", multiply_out_power},
          {"mul", drop_identity},   {"div", drop_identity},   {"add", drop_identity}};
}

}  // namespace hexrun::base
