// Elementwise functions that several frontends have, written as formulas of `base` primitives:
// trigonometric and hyperbolic functions, ELU, softplus, softsign, sign and bitwise not.
#include <numbers>

#include "checks.hpp"

namespace hexrun::base {
namespace {

Op formula_op(const char* name, const char* attributes, Term (*function)(Node, const Term&)) {
  return {.name = name, .attributes = attributes, .lower = [=](Node node, Builder builder) {
            return Values{function(node, {builder, node.input(0)})};
          }};
}

Term exceeds(const Term& x, double bound) { return x.number(bound).with("less", x); }

/// Returns sqrt(1 - x²), the cosine of the angle whose sine is x.
Term other_leg(const Term& x) { return ((x.number(1) - x) * (x + 1)).apply("sqrt"); }

Term tan(Node /*node*/, const Term& x) { return x.apply("sin") / x.apply("cos"); }
Term asin(Node /*node*/, const Term& x) { return x.with("atan2", other_leg(x)); }
Term acos(Node /*node*/, const Term& x) { return other_leg(x).with("atan2", x); }
Term atan(Node /*node*/, const Term& x) { return x.with("atan2", 1); }

/// sinh(x) is computed as 2 sinh(x / 2) cosh(x / 2), because exp(x) overflows before the result
/// does.
Term sinh(Node /*node*/, const Term& x) {
  const Term up = (x * 0.5).apply("expm1");
  const Term down = (x * -0.5).apply("expm1");
  return (up - down) * ((up + down) * 0.5 + 1);
}

/// cosh(x) is computed from the square root of exp(|x|), for the same reason.
Term cosh(Node /*node*/, const Term& x) {
  const Term root = (x.apply("abs") * 0.5).apply("exp");
  return root * 0.5 * root + x.number(0.5) / root / root;
}

Term atanh(Node /*node*/, const Term& x) { return (x.apply("log1p") - (-x).apply("log1p")) * 0.5; }

/// Where x is so large that the 1 under the root is lost, and `near` may overflow, both inverse
/// hyperbolic functions are log(x) + log(2).
Term unless_huge(const Term& x, const Term& near) {
  return exceeds(x, 1e9).select(x.apply("log") + std::numbers::ln2, near);
}

Term asinh(Node /*node*/, const Term& x) {
  const Term size = as_f32_or_f64(x).apply("abs");
  const Term share = size / ((size * size + 1).apply("sqrt") + 1);
  return unless_huge(size, (size + size * share).apply("log1p")).as(x.dtype()) * x.apply("sign");
}

Term acosh(Node /*node*/, const Term& x) {
  const Term wide = as_f32_or_f64(x);
  const Term root = (wide - 1).apply("sqrt") * (wide + 1).apply("sqrt");
  return unless_huge(wide, (wide - 1 + root).apply("log1p")).as(x.dtype());
}

Term elu(Node node, const Term& x) {
  return x.apply("relu") +
         (x.with("min", 0) / node.real("width")).apply("expm1") * node.real("alpha");
}

/// log(1 + e^x) = max(x, 0) + log1p(e^-|x|), in which no exponential overflows.
Term softplus(Node /*node*/, const Term& x) {
  return x.apply("relu") + (-x.apply("abs")).apply("exp").apply("log1p");
}

Term softsign(Node /*node*/, const Term& x) { return x / (x.apply("abs") + 1); }

Term thresholded_relu(Node node, const Term& x) {
  return exceeds(x, node.real("threshold")).select(x, x.number(node.real("fill")));
}

Term sign(Node /*node*/, const Term& x) {
  return exceeds(x, 0).select(x.number(1), x.with("less", 0).select(x.number(-1), x));
}

Term bit_not(Node /*node*/, const Term& x) {
  return x.dtype() == HXR_BOOL ? x.apply("not")
                               : x.with("bit_xor", x.count(-1).as_scalar().as(x.dtype()));
}

}  // namespace

Ops math_functions_ops() {
  return {
      formula_op("tan", "", tan),
      formula_op("asin", "", asin),
      formula_op("acos", "", acos),
      formula_op("atan", "", atan),
      formula_op("sinh", "", sinh),
      formula_op("cosh", "", cosh),
      formula_op("asinh", "", asinh),
      formula_op("acosh", "", acosh),
      formula_op("atanh", "", atanh),
      formula_op("elu", "alpha width", elu),
      formula_op("softplus", "", softplus),
      formula_op("softsign", "", softsign),
      formula_op("thresholded_relu", "threshold fill", thresholded_relu),
      formula_op("sign", "", sign),
      formula_op("bit_not", "", bit_not),
  };
}

}  // namespace hexrun::base
