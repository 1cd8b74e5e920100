// Linear algebra: the products other than a layer's, and systems of equations.
#include "lowerings/site.hpp"

namespace hexrun::paddle {
namespace {

using std::string_view_literals::operator""sv;

Term multiply_matrices(const Site& site, Value a, Value b) {
  return site.term(base::matmul(site.builder, a, b));
}

Term transposed_if(bool wanted, const Site& site, Value x) {
  return site.term(base::transposed_if(wanted, site.builder, x));
}

Value einsum(Site& site) {
  return site.op("einsum", site.list("Operands"), {{"equation", site.string("equation")}});
}

Value dot(Site& site) {
  const Term terms = site.term("X") * site.in("Y");
  return terms.reduced("reduce_sum", axes_or_all({-1}, terms.rank()), false);
}

Value addmm(Site& site) {
  return site.term(site.scaled(multiply_matrices(site, site.in("X"), site.in("Y")), site.real("Alpha", 1))) +
         site.scaled(site.in("Input"), site.real("Beta", 1));
}

Value multi_dot(Site& site) {
  const Value first = site.in("X");
  const Values factors = site.list("X");
  return std::accumulate(factors.begin() + 1, factors.end(), first,
                         [&](Value a, Value b) { return multiply_matrices(site, a, b); });
}

Value bilinear(Site& site) {
  const Term forms = site.term(site.op("einsum", {site.in("X"), site.in("Weight"), site.in("Y")},
                                       {{"equation", "bi,oij,bj->bo"sv}}));
  return site.optional("Bias") ? forms + site.in("Bias") : forms;
}

Value kron(Site& site) {
  const int64_t rank = std::max(site.in("X").rank(), site.in("Y").rank());
  const auto whole = [&](std::string_view slot) {
    return site.term(slot).unsqueezed(range_of_axes(0, rank - site.in(slot).rank()));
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
Value cross(Site& site) {
  constexpr int64_t kFirstOfThree = 9;
  const Term x = site.term("X");
  const Term y = site.term("Y");
  const int64_t given = site.fixed_int("dim", {"Axis"}, kFirstOfThree);
  if (given == kFirstOfThree && !site.optional("Axis")) {
    const Term axis = x.apply("shape").with("equal", 3).as(HXR_I64).apply("arg_max", {{"axis", 0}});
    return site.helper("cross", {{"X", x}, {"Y", y}, {"Axis", axis}});
  }
  const int64_t axis = sdk::normalize_axis(given, x.rank());
  const auto turned = [&](const Term& z, const Shape& order) {
    return z.reshaped({z.extents(0, axis), z.count(3), z.extents(axis + 1, z.rank())})
        .gathered(axis, z.list(order));
  };
  return turned(x, {1, 2, 0}) * turned(y, {2, 0, 1}) - turned(x, {2, 0, 1}) * turned(y, {1, 2, 0});
}

/// Divides by the largest singular value, which power iteration estimates from U and V.
Value spectral_norm(Site& site) {
  constexpr int64_t kMostIterations = 1000;
  const Term weight = site.term("Weight");
  const int64_t iterations = site.integer("power_iters", 1);
  supported_if(iterations <= kMostIterations, "attribute 'power_iters' is implemented only up to ", kMostIterations, ", but is ", iterations);
  Shape order = range_of_axes(0, weight.rank());
  const auto rows = order.begin() + sdk::normalize_axis(site.integer("dim", 0), weight.rank());
  std::rotate(order.begin(), rows, rows + 1);
  const Term matrix = weight.transposed(order).apply("flatten", {{"axis", 1}});
  const auto unit = [&](const Term& x) {
    return x / (multiply_matrices(site, x, x).apply("sqrt") + site.real("eps", 1e-12));
  };
  Term u = site.term("U").flat();
  Term v = site.term("V").flat();
  for (int64_t i = 0; i < iterations; ++i) {
    v = unit(multiply_matrices(site, u, matrix));
    u = unit(multiply_matrices(site, matrix, v));
  }
  return weight / multiply_matrices(site, u, multiply_matrices(site, matrix, v));
}

Term matrices_in(const Site& site, std::string_view slot) {
  require(site.in(slot).rank() >= 2, "input '", slot, "' must have rank 2 or more, but is ", site.in(slot).type());
  return site.term(slot);
}

/// Identity matrices, of the shape of `x`.
Term identity_like(const Term& x) {
  return x.positions(x.rank() - 2)
      .unsqueezed({1})
      .with("equal", x.positions(x.rank() - 1))
      .as(x.dtype())
      .with("expand", x.apply("shape"));
}

/// The x of a x = b. The stacks of matrices are broadcast.
Term solution(const Site& site, const Term& a, const Term& b) {
  const auto stacked = [](const Term& x, const Term& other) {
    return x.as(HXR_F64).with("expand",
                              other.extents(0, other.rank() - 2).joined({x.list({1, 1})}));
  };
  return site.helper("linear_solution", {{"A", stacked(a, b)}, {"B", stacked(b, a)}}).as(a.dtype());
}

Term inverse_of(const Site& site, const Term& x) { return solution(site, x, identity_like(x)); }

Value inverse(Site& site) { return inverse_of(site, matrices_in(site, "Input")); }

Value solve(Site& site) {
  const Term a = matrices_in(site, "X");
  if (site.in("Y").rank() != 1) {
    return solution(site, a, matrices_in(site, "Y"));
  }
  return solution(site, a, site.term("Y").unsqueezed({1})).squeezed({a.rank() - 1});
}

Term triangle_of(const Term& x, bool upper) {
  return x.with("triangle", x.count(0), {{"upper", upper}});
}

Value triangular_solve(Site& site) {
  Term a = triangle_of(matrices_in(site, "X"), site.flag("upper", true));
  a = site.flag("unitriangular") ? identity_like(a).as(HXR_BOOL).select(a.number(1), a) : a;
  return solution(site, transposed_if(site.flag("transpose"), site, a), matrices_in(site, "Y"));
}

Value cholesky(Site& site) {
  const bool upper = site.flag("upper");
  const Term x = transposed_if(upper, site, matrices_in(site, "X"));
  return transposed_if(upper, site,
                       site.helper("cholesky_factor", {{"A", x.as(HXR_F64)}}).as(x.dtype()));
}

/// Y is the factor.
Value cholesky_solve(Site& site) {
  const Term lower =
      triangle_of(transposed_if(site.flag("upper"), site, matrices_in(site, "Y")), false);
  return solution(site, transposed_if(true, site, lower),
                  solution(site, lower, matrices_in(site, "X")));
}

/// By repeated squaring.
Value matrix_power(Site& site) {
  const Term x = matrices_in(site, "X");
  int64_t exponent = site.integer("n");
  Term square = exponent < 0 ? inverse_of(site, x) : x;
  Value result;
  for (; exponent != 0; exponent /= 2) {
    if (exponent % 2 != 0) {
      result = result ? multiply_matrices(site, result, square) : square;
    }
    square = multiply_matrices(site, square, square);
  }
  return result ? result : identity_like(x);
}

Value determinant(Site& site) {
  const Term x = matrices_in(site, "Input");
  return site.helper("determinants", {{"A", x.as(HXR_F64)}}).as(x.dtype());
}

/// The signs, and then the logarithms of the sizes.
Value log_determinant(Site& site) {
  const Term x = matrices_in(site, "Input");
  return site.helper("log_determinants", {{"A", x.as(HXR_F64)}}).as(x.dtype());
}

}  // namespace

Ops algebra_ops() {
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
