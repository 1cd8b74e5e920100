// `pool2d`, `pool3d`, `lp_pool2d`, and the max poolings that give indices.
#include <cfloat>

#include "lowerings/window.hpp"

namespace hexrun::paddle {
namespace {

Values adaptive_pool(const LoweringContext& context, Value x, const Shape& sizes, bool largest,
                     size_t outputs) {
  Values results = context.builder.node({"adaptive_pool",
                                         {widened(context.term(x))},
                                         {{"sizes", sizes}, {"max", largest}},
                                         outputs,
                                         "paddle"});
  results[0] = context.cast(results[0], x.dtype());
  return results;
}

/// When pads count in an average, Paddle assumes that an axis's trailing pad is as wide as its
/// leading one. This corrects the means of the windows that reach the trailing pad.
Term with_paddles_divisors(const LoweringContext& context, const Term& x, Term means,
                           const Term& pads, const Shape& sizes) {
  const int64_t count = std::ssize(sizes);
  const Shape known = pads.is_constant() ? pads.load().to_vector<int64_t>() : Shape();
  const Shape strides = context.ints("strides", Shape(count, 1));
  for (int64_t i = 0; i < count; ++i) {
    if (!known.empty() && known[i] == known[count + i]) {
      continue;
    }
    const Term room =
        x.extent(2 + i) + pads.picked(0, i) - means.positions(2 + i) * x.count(strides[i]);
    const auto taps = [&](int64_t pad) {
      return (room + pads.picked(0, pad))
          .with("min", x.count(sizes[i]))
          .with("max", 1)
          .as(x.dtype());
    };
    means = means * context.aligned(taps(count + i) / taps(i), 2 + i, x.rank());
  }
  return means;
}

/// Rounding up can add a window that holds only padding, for which Paddle gives the least float.
Term floored(const LoweringContext& context, const Term& largest, const Shape& sizes) {
  const Shape pads = context.ints("paddings");
  const Shape strides = context.ints("strides");
  const bool may_be_empty =
      context.flag("ceil_mode") && !sizes.empty() && !pads.empty() && !strides.empty() &&
      std::ranges::max(pads) > std::ranges::min(sizes) - std::ranges::max(strides);
  return may_be_empty && largest.dtype() == HXR_F32 ? largest.with("max", -FLT_MAX) : largest;
}

/// The pads, with enough more at the ends that each of Paddle's windows is whole.
Value whole_window_pads(const LoweringContext& context, const Window& window, const Shape& sizes) {
  Term pads = context.term(window.pads(sizes));
  if (context.flag("ceil_mode")) {
    pads = pads + pads.list(Shape(sizes.size())).joined({pads.list(context.ints("strides")) - 1});
  }
  return context.op("covering_pads", {window.input(), pads},
                    window.attributes({{"window", sizes}}));
}

Value pool(LoweringContext& context) {
  const Window window(context, "X");
  const std::string_view kind = context.string("pooling_type");
  require(kind == "max" || kind == "avg", "attribute 'pooling_type' must be max or avg, but is '",
          kind, "'");
  const Shape sizes = context.fixed_ints("ksize");
  const Value x = window.input();
  if (context.flag("global_pooling") ||
      (context.flag("adaptive") && sizes.size() == window.spatial_axes().size() &&
       std::ranges::count(sizes, 1) == std::ssize(sizes))) {
    return window.restored(context.op(kind == "max" ? "reduce_max" : "reduce_mean", {x},
                                      {{"axes", window.spatial_axes()}, {"keep_dims", true}}));
  }
  if (context.flag("adaptive")) {
    return window.restored(adaptive_pool(context, x, sizes, kind == "max", 1)[0]);
  }
  sdk::Attributes attributes = window.attributes(
      {{"window", sizes}, {"ceil_mode", context.flag("ceil_mode")}, {"keep_partial", true}});
  const Term pads = context.term(window.pads(sizes));
  if (kind == "max") {
    return window.restored(
        floored(context, context.term(x).with("max_pool", pads, attributes), sizes));
  }
  const bool counts_pads = !context.flag("exclusive", true);
  attributes.emplace_back("count_pads", counts_pads);
  const Term means = context.term(context.op("average_pool", {x, pads}, attributes));
  return window.restored(
      counts_pads ? with_paddles_divisors(context, context.term(x), means, pads, sizes) : means);
}

/// (sum of x^p)^(1/p). More zeros at the ends make every window whole, and a mean then gives a sum.
Value lp_pool(LoweringContext& context) {
  const Window window(context, "X");
  const Term x = context.term(window.input());
  const Shape sizes = context.fixed_ints("ksize");
  const double order = context.real("norm_type", 2);
  const Value pads = whole_window_pads(context, window, sizes);
  const Term means =
      x.with("pow", order)
          .with("average_pool", pads, window.attributes({{"window", sizes}, {"count_pads", true}}));
  const Term taps = x.list(sizes).reduced("reduce_prod", Shape{0}).as(x.dtype());
  return window.restored((means * taps).with("pow", 1 / order));
}

/// The output "Mask" has the index of each maximum within its own plane.
Value max_pool_with_index(LoweringContext& context) {
  const Window window(context, "X");
  const Term x = context.term(window.input());
  const bool is_global = context.flag("global_pooling");
  const Shape sizes = is_global ? Shape(x.rank() - 2, 1) : context.fixed_ints("ksize");
  if (is_global || context.flag("adaptive")) {
    const Values results = adaptive_pool(context, x, sizes, true, 2);
    context.set("Mask", {results[1]});
    return results[0];
  }
  const sdk::Attributes attributes = window.attributes({{"window", sizes}});
  const Value pads = whole_window_pads(context, window, sizes);
  const Term places = x.with("arg_max_pool", pads, attributes);
  context.set("Mask", {places.with("mod", x.volume(2, x.rank())).as(HXR_I32)});
  return floored(context, x.with("max_pool", pads, attributes), sizes);
}

}  // namespace

Ops pooling_ops() {
  return {
      lowered("pool2d", pool),
      lowered("pool3d", pool),
      lowered("lp_pool2d", lp_pool),
      lowered("max_pool2d_with_index", max_pool_with_index),
      lowered("max_pool3d_with_index", max_pool_with_index),
  };
}

}  // namespace hexrun::paddle
