// Reductions, norms and running totals.
#include <cmath>

#include "common/paddle_conventions.hpp"
#include "lowerings/context.hpp"

namespace hexrun::paddle {
namespace {

Shape reduced_axes(const LoweringContext& context) {
  const Shape listed = context.fixed_ints("dim", {"AxisTensor", "AxisTensorList"});
  return axes_or_all(context.flag("reduce_all") ? Shape() : listed, context.in("X").rank());
}

Term reduce(const LoweringContext& context, const char* op, const Term& x) {
  return x.reduced(op, reduced_axes(context), context.flag("keep_dim"));
}

/// X, in the type of the result.
Term operand_of(const LoweringContext& context) {
  const Term x = context.term("X");
  const std::string_view op = context.node().op();
  if (context.integer("out_dtype", -1) >= 0) {
    return x.as(from_paddle_dtype(context.integer("out_dtype")));
  }
  if (op == "reduce_all" || op == "reduce_any") {
    return x.as(HXR_BOOL);
  }
  const bool sums = op == "reduce_sum" || op == "nansum";
  return sums && (x.dtype() == HXR_BOOL || x.dtype() == HXR_I32) ? x.as(HXR_I64) : x;
}

Op reduction(const char* name, const char* target) {
  return lowered(
      name, [=](LoweringContext& context) { return reduce(context, target, operand_of(context)); });
}

Value nansum(LoweringContext& context) {
  const Term x = operand_of(context);
  return reduce(context, "reduce_sum", x.with("equal", x).select(x, x.number(0)));
}

Value frobenius_norm(LoweringContext& context) {
  const Term x = context.term("X");
  return reduce(context, "reduce_sum", x * x).apply("sqrt");
}

Term variance(const LoweringContext& context) {
  const Term x = context.term("X");
  const Shape axes = reduced_axes(context);
  const Term centred = x - x.reduced("reduce_mean", axes);
  const Term count = x.apply("shape")
                         .gathered(0, x.list(axes))
                         .reduced("reduce_prod", Shape{0}, false)
                         .as(HXR_F64);
  const Term bessel = count / (count - context.real("correction", 1)).with("max", 0);
  return reduce(context, "reduce_mean", centred * centred) * bessel.as(x.dtype());
}

/// The largest element is taken out, so that no exponential overflows.
Value logsumexp(LoweringContext& context) {
  const Term x = as_real(context.term("X"));
  const Shape axes =
      axes_or_all(context.flag("reduce_all") ? Shape() : context.ints("axis"), x.rank());
  const Term largest = x.reduced("reduce_max", axes);
  const Term shift = is_finite(largest).select(largest, x.number(0));
  return ((x - shift).apply("exp").reduced("reduce_sum", axes).apply("log") + shift)
      .squeezed(context.flag("keepdim") ? Shape() : axes);
}

Op running(const char* name, const char* target, const char* axis_name) {
  return lowered(name, [=](LoweringContext& context) -> Value {
    const Term given = context.term("X");
    const bool flat = context.flag("flatten") || given.rank() == 0;
    const Term x = flat ? given.flat() : given;
    const Term totals = x.apply(
        target, {{"axis", sdk::normalize_axis(context.fixed_int(axis_name, {}, -1), x.rank())},
                 {"exclusive", context.flag("exclusive")},
                 {"reverse", context.flag("reverse")}});
    return given.rank() == 0 && !context.flag("flatten") ? totals.as_scalar() : totals;
  });
}

Term norm_of(const Term& x, double order, const Shape& axes, bool keep_dims) {
  const Term size = x.apply("abs");
  if (std::isinf(order)) {
    return size.reduced(order > 0 ? "reduce_max" : "reduce_min", axes, keep_dims);
  }
  if (order == 0) {
    return size.with("equal", 0).apply("not").as(x.dtype()).reduced("reduce_sum", axes, keep_dims);
  }
  const Term sum = size.with("pow", order).reduced("reduce_sum", axes, keep_dims);
  return order == 2 ? sum.apply("sqrt") : sum.with("pow", 1 / order);
}

Value p_norm(LoweringContext& context) {
  const Term x = context.term("X");
  const Shape listed = context.flag("asvector") ? Shape() : Shape{context.integer("axis", -1)};
  return norm_of(x, context.real("porder", 2), axes_or_all(listed, x.rank()),
                 context.flag("keepdim"));
}

Value dist(LoweringContext& context) {
  const Term gap = context.term("X") - context.in("Y");
  return norm_of(gap, context.real("p", 2), range_of_axes(0, gap.rank()), false);
}

/// Shrinks each slice along the axis whose norm passes the limit.
Value renorm(LoweringContext& context) {
  const Term x = context.term("X");
  Shape others = range_of_axes(0, x.rank());
  std::erase(others, sdk::normalize_axis(context.integer("axis"), x.rank()));
  const Term norms = norm_of(x, context.real("p"), others, true);
  const Term limit = x.number(context.real("max_norm"));
  return limit.with("less", norms).select(x * (limit / norms), x);
}

}  // namespace

Ops reduction_ops() {
  return {
      reduction("reduce_sum", "reduce_sum"),
      reduction("reduce_mean", "reduce_mean"),
      reduction("reduce_max", "reduce_max"),
      reduction("reduce_min", "reduce_min"),
      reduction("reduce_amax", "reduce_max"),
      reduction("reduce_amin", "reduce_min"),
      reduction("reduce_any", "reduce_max"),
      reduction("reduce_all", "reduce_min"),
      reduction("reduce_prod", "reduce_prod"),
      reduction("mean", "reduce_mean"),
      lowered("nansum", nansum),
      lowered("frobenius_norm", frobenius_norm),
      lowered("var", variance),
      lowered("std", [](LoweringContext& context) { return variance(context).apply("sqrt"); }),
      lowered("logsumexp", logsumexp),
      running("cumsum", "cum_sum", "axis"),
      running("cumprod", "cum_prod", "dim"),
      running("logcumsumexp", "cum_log_sum_exp", "axis"),
      lowered("p_norm", p_norm),
      lowered("dist", dist),
      lowered("renorm", renorm),
  };
}

}  // namespace hexrun::paddle
