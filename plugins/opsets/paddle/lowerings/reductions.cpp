// Reductions, and the place of the largest element.
#include "hexrun/paddle_conventions.hpp"
#include "lowerings/site.hpp"

namespace hexrun::paddle {
namespace {

Op reduction(const char* name, const char* target) {
  return lowered(name, [=](Site& site) {
    Value x = site.in("X");
    Shape axes = site.fixed_ints("dim");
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

}  // namespace

Ops reduction_ops() {
  return {
      reduction("reduce_sum", "reduce_sum"), reduction("reduce_mean", "reduce_mean"),
      reduction("reduce_max", "reduce_max"), reduction("reduce_min", "reduce_min"),
      reduction("reduce_any", "reduce_max"), reduction("reduce_all", "reduce_min"),
      lowered("arg_max", arg_max),
  };
}

}  // namespace hexrun::paddle
