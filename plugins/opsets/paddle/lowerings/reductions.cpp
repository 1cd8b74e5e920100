// Reductions, rankings and running sums.
#include <cmath>

#include "hexrun/paddle_conventions.hpp"
#include "lowerings/site.hpp"

namespace hexrun::paddle {
namespace {

Op reduction(const char* name, const char* target) {
  return lowered(name, [=](Site& site) {
    Value x = site.in("X");
    Shape axes = site.fixed_ints("dim", {"AxisTensor", "AxisTensorList"});
    if (axes.empty() || site.flag("reduce_all") || x.rank() == 0) {
      axes = range_of_axes(0, x.rank());
    }
    axes = normalize_axes(axes, x.rank());
    const std::string_view op = site.node().op();
    if (site.integer("out_dtype", -1) >= 0) {
      x = site.cast(x, from_paddle_dtype(site.integer("out_dtype")));
    } else if (op == "reduce_all" || op == "reduce_any") {
      x = site.cast(x, HXR_BOOL);
    } else if (op == "reduce_sum" && (x.dtype() == HXR_BOOL || x.dtype() == HXR_I32)) {
      x = site.cast(x, HXR_I64);
    }
    return site.op(target, {x}, {{"axes", axes}, {"keep_dims", site.flag("keep_dim")}});
  });
}

Value arg_max(Site& site) {
  const Value x = site.in("X");
  const bool flat = site.flag("flatten") || x.rank() == 0;
  const int64_t axis = flat ? 0 : sdk::normalize_axis(site.fixed_int("axis", {}, -1), x.rank());
  Value places = site.op("arg_max", {flat ? site.reshaped(x, Shape{-1}) : x}, {{"axis", axis}});
  if (!site.flag("keepdims")) {
    places = site.op("squeeze", {places}, {{"axes", axis}});
  } else if (flat) {
    places = site.reshaped(places, Shape(x.rank(), 1));
  }
  return site.integer("dtype", -1) < 0
             ? places
             : site.cast(places, from_paddle_dtype(site.integer("dtype")));
}

Value cumsum(Site& site) {
  const bool flat = site.flag("flatten") || site.in("X").rank() == 0;
  const Term x = flat ? site.term("X").flat() : site.term("X");
  return x.apply("cum_sum",
                 {{"axis", sdk::normalize_axis(site.fixed_int("axis", {}, -1), x.rank())},
                  {"exclusive", site.flag("exclusive")},
                  {"reverse", site.flag("reverse")}});
}

Value ranked(Site& site, int64_t axis, Value count, bool largest) {
  const Values results = site.builder.node(
      {"top_k", {site.in("X"), count}, {{"axis", axis}, {"smallest", !largest}}, 2});
  site.set("Indices", {results[1]});
  return results[0];
}

Value top_k(Site& site) {
  const int64_t axis = sdk::normalize_axis(site.integer("axis", -1), site.in("X").rank());
  return ranked(site, axis, site.int_list("k", {"K"}), site.flag("largest", true));
}

Value argsort(Site& site) {
  const int64_t axis = sdk::normalize_axis(site.integer("axis", -1), site.in("X").rank());
  return ranked(site, axis, site.term("X").extent(axis), site.flag("descending"));
}

Value p_norm(Site& site) {
  const Term size = site.term("X").apply("abs");
  const double order = site.real("porder", 2);
  const Shape axes = site.flag("asvector")
                         ? range_of_axes(0, size.rank())
                         : normalize_axes({site.integer("axis", -1)}, size.rank());
  const auto along = [&](const char* op, const Term& x) {
    return x.reduced(op, axes, site.flag("keepdim"));
  };
  if (std::isinf(order)) {
    return along(order > 0 ? "reduce_max" : "reduce_min", size);
  }
  if (order == 0) {
    return along("reduce_sum", size.with("equal", 0).apply("not").as(size.dtype()));
  }
  const Term sum = along("reduce_sum", size.with("pow", order));
  return order == 2 ? sum.apply("sqrt") : sum.with("pow", 1 / order);
}

}  // namespace

Ops reduction_ops() {
  return {
      reduction("reduce_sum", "reduce_sum"),
      reduction("reduce_mean", "reduce_mean"),
      reduction("reduce_max", "reduce_max"),
      reduction("reduce_min", "reduce_min"),
      reduction("reduce_any", "reduce_max"),
      reduction("reduce_all", "reduce_min"),
      lowered("arg_max", arg_max),
      reduction("reduce_prod", "reduce_prod"),
      reduction("mean", "reduce_mean"),
      lowered("cumsum", cumsum),
      lowered("top_k", top_k),
      lowered("top_k_v2", top_k),
      lowered("argsort", argsort),
      lowered("p_norm", p_norm),
  };
}

}  // namespace hexrun::paddle
