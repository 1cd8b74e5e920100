// Linear algebra: `einsum`, `dot`, `kron`, `cross`, `solve`, `inverse`, `cholesky`, `determinant`
// and their like.
#include "lowerings/context.hpp"

namespace hexrun::paddle {
namespace {

using std::string_view_literals::operator""sv;

Term multiply_matrices(const LoweringContext& context, Value a, Value b) {
  return context.term(base::matmul(context.builder, a, b));
}

Term transposed_if(bool wanted, const LoweringContext& context, Value x) {
  return context.term(base::transposed_if(wanted, context.builder, x));
}

Value einsum(LoweringContext& context) {
  return context.op("einsum", context.list("Operands"), {{"equation", context.string("equation")}});
}

Value dot(LoweringContext& context) {
  const Term terms = context.term("X") * context.in("Y");
  return terms.reduced("reduce_sum", axes_or_all({-1}, terms.rank()), false);
}

Value addmm(LoweringContext& context) {
  return context.term(context.scaled(multiply_matrices(context, context.in("X"), context.in("Y")),
                                     context.real("Alpha", 1))) +
         context.scaled(context.in("Input"), context.real("Beta", 1));
}

Value multi_dot(LoweringContext& context) {
  const Value first = context.in("X");
  const Values factors = context.list("X");
  return std::accumulate(factors.begin() + 1, factors.end(), first,
                         [&](Value a, Value b) { return multiply_matrices(context, a, b); });
}

Value bilinear(LoweringContext& context) {
  const Term forms =
      context.term(context.op("einsum", {context.in("X"), context.in("Weight"), context.in("Y")},
                              {{"equation", "bi,oij,bj->bo"sv}}));
  return context.optional("Bias") ? forms + context.in("Bias") : forms;
}

Value kron(LoweringContext& context) {
  const int64_t rank = std::max(context.in("X").rank(), context.in("Y").rank());
  const auto whole = [&](std::string_view slot) {
    return context.term(slot).unsqueezed(range_of_axes(0, rank - context.in(slot).rank()));
  };
  const auto every_other = [&](int64_t first) {
    Shape axes = range_of_axes(0, rank);
    std::ranges::for_each(axes, [&](int64_t& axis) { axis = 2 * axis + first; });
    return axes;
  };
  const Term x = whole("X");
  const Term y = whole("Y");
  return (x.unsqueezed(every_other(1)) * y.unsqueezed(every_other(0)))
      .reshaped({x.apply("shape") * y.apply("shape")});
}

/// A `dim` of 9 stands for the first axis whose extent is 3, which may be known only in a run.
Value cross(LoweringContext& context) {
  constexpr int64_t kFirstOfThree = 9;
  const Term x = context.term("X");
  const Term y = context.term("Y");
  const int64_t given = context.fixed_int("dim", {"Axis"}, kFirstOfThree);
  if (given == kFirstOfThree && !context.optional("Axis")) {
    const Term axis = x.apply("shape").with("equal", 3).as(HXR_I64).apply("arg_max", {{"axis", 0}});
    return context.helper("cross", {{"X", x}, {"Y", y}, {"Axis", axis}});
  }
  const int64_t axis = sdk::normalize_axis(given, x.rank());
  const auto turned = [&](const Term& z, const Shape& order) {
    return z.reshaped({z.extents(0, axis), z.count(3), z.extents(axis + 1, z.rank())})
        .gathered(axis, z.list(order));
  };
  return turned(x, {1, 2, 0}) * turned(y, {2, 0, 1}) - turned(x, {2, 0, 1}) * turned(y, {1, 2, 0});
}

/// Divides by the largest singular value, which power iteration estimates from U and V.
Value spectral_norm(LoweringContext& context) {
  constexpr int64_t kMostIterations = 1000;
  const Term weight = context.term("Weight");
  const int64_t iterations = context.integer("power_iters", 1);
  supported_if(iterations <= kMostIterations, "attribute 'power_iters' is implemented only up to ",
               kMostIterations, ", but is ", iterations);
  Shape order = range_of_axes(0, weight.rank());
  const auto rows = order.begin() + sdk::normalize_axis(context.integer("dim", 0), weight.rank());
  std::rotate(order.begin(), rows, rows + 1);
  const Term matrix = weight.transposed(order).apply("flatten", {{"axis", 1}});
  const auto unit = [&](const Term& x) {
    return x / (multiply_matrices(context, x, x).apply("sqrt") + context.real("eps", 1e-12));
  };
  Term u = context.term("U").flat();
  Term v = context.term("V").flat();
  for (int64_t i = 0; i < iterations; ++i) {
    v = unit(multiply_matrices(context, u, matrix));
    u = unit(multiply_matrices(context, matrix, v));
  }
  return weight / multiply_matrices(context, u, multiply_matrices(context, matrix, v));
}

Term matrices_in(const LoweringContext& context, std::string_view slot) {
  require(context.in(slot).rank() >= 2, "input '", slot, "' must have rank 2 or more, but is ",
          context.in(slot).type());
  return context.term(slot);
}

/// Identity matrices, of the shape of `x`.
Term identity_like(const Term& x) {
  return x.positions(x.rank() - 2)
      .unsqueezed({1})
      .with("equal", x.positions(x.rank() - 1))
      .as(x.dtype())
      .with("expand", x.apply("shape"));
}

/// Solves a x = b. The batches of matrices are broadcast.
Term solution(const LoweringContext& context, const Term& a, const Term& b) {
  const auto stacked = [](const Term& x, const Term& other) {
    return x.as(HXR_F64).with("expand",
                              other.extents(0, other.rank() - 2).joined({x.list({1, 1})}));
  };
  return context.helper("linear_solution", {{"A", stacked(a, b)}, {"B", stacked(b, a)}})
      .as(a.dtype());
}

Term inverse_of(const LoweringContext& context, const Term& x) {
  return solution(context, x, identity_like(x));
}

Value inverse(LoweringContext& context) {
  return inverse_of(context, matrices_in(context, "Input"));
}

Value solve(LoweringContext& context) {
  const Term a = matrices_in(context, "X");
  if (context.in("Y").rank() != 1) {
    return solution(context, a, matrices_in(context, "Y"));
  }
  return solution(context, a, context.term("Y").unsqueezed({1})).squeezed({a.rank() - 1});
}

Term triangle_of(const Term& x, bool upper) {
  return x.with("triangle", x.count(0), {{"upper", upper}});
}

Value triangular_solve(LoweringContext& context) {
  Term a = triangle_of(matrices_in(context, "X"), context.flag("upper", true));
  a = context.flag("unitriangular") ? identity_like(a).as(HXR_BOOL).select(a.number(1), a) : a;
  return solution(context, transposed_if(context.flag("transpose"), context, a),
                  matrices_in(context, "Y"));
}

Value cholesky(LoweringContext& context) {
  const bool upper = context.flag("upper");
  const Term x = transposed_if(upper, context, matrices_in(context, "X"));
  return transposed_if(upper, context,
                       context.helper("cholesky_factor", {{"A", x.as(HXR_F64)}}).as(x.dtype()));
}

/// Y is the Cholesky factor, and X is the right-hand side.
Value cholesky_solve(LoweringContext& context) {
  const Term lower =
      triangle_of(transposed_if(context.flag("upper"), context, matrices_in(context, "Y")), false);
  return solution(context, transposed_if(true, context, lower),
                  solution(context, lower, matrices_in(context, "X")));
}

/// Raises the matrices to a power by repeated squaring.
Value matrix_power(LoweringContext& context) {
  const Term x = matrices_in(context, "X");
  int64_t exponent = context.integer("n");
  Term square = exponent < 0 ? inverse_of(context, x) : x;
  Value result;
  for (; exponent != 0; exponent /= 2) {
    if (exponent % 2 != 0) {
      result = result ? multiply_matrices(context, result, square) : square;
    }
    square = multiply_matrices(context, square, square);
  }
  return result ? result : identity_like(x);
}

Value determinant(LoweringContext& context) {
  const Term x = matrices_in(context, "Input");
  return context.helper("determinants", {{"A", x.as(HXR_F64)}}).as(x.dtype());
}

/// Gives the determinants' signs, and then the logarithms of their magnitudes.
Value log_determinant(LoweringContext& context) {
  const Term x = matrices_in(context, "Input");
  return context.helper("log_determinants", {{"A", x.as(HXR_F64)}}).as(x.dtype());
}

}  // namespace

Ops linear_algebra_ops() {
  return {
      lowered("einsum", einsum),
      lowered("dot", dot),
      lowered("addmm", addmm),
      lowered("multi_dot", multi_dot),
      lowered("bilinear_tensor_product", bilinear),
      lowered("kron", kron),
      lowered("cross", cross),
      lowered("spectral_norm", spectral_norm),
      lowered("inverse", inverse, "Output"),
      lowered("solve", solve),
      lowered("triangular_solve", triangular_solve),
      lowered("cholesky", cholesky),
      lowered("cholesky_solve", cholesky_solve),
      lowered("matrix_power", matrix_power),
      lowered("determinant", determinant),
      lowered("slogdeterminant", log_determinant),
  };
}

}  // namespace hexrun::paddle
