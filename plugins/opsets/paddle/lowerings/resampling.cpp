// Pooling and interpolation.
#include <cfloat>
#include <cmath>

#include "lowerings/window.hpp"

namespace hexrun::paddle {
namespace {

Values adaptive_pool(const Site& site, Value x, const Shape& sizes, bool largest, size_t outputs) {
  Values results = site.builder.node({"adaptive_pool",
                                      {widened(site.term(x))},
                                      {{"sizes", sizes}, {"max", largest}},
                                      outputs,
                                      "paddle"});
  results[0] = site.cast(results[0], x.dtype());
  return results;
}

/// Where pads count, Paddle takes the one at an axis's end to be as wide as the one at its start.
/// This corrects the means of the windows that reach there.
Term with_paddles_divisors(const Site& site, const Term& x, Term means, const Term& pads,
                           const Shape& sizes) {
  const int64_t count = std::ssize(sizes);
  const Shape known = pads.is_constant() ? pads.load().to_vector<int64_t>() : Shape();
  const Shape strides = site.ints("strides", Shape(count, 1));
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
    means = means * site.aligned(taps(count + i) / taps(i), 2 + i, x.rank());
  }
  return means;
}

/// Rounding up can add a window that holds only padding, for which Paddle gives the least float.
Term floored(const Site& site, const Term& largest, const Shape& sizes) {
  const Shape pads = site.ints("paddings");
  const Shape strides = site.ints("strides");
  const bool may_be_empty =
      site.flag("ceil_mode") && !sizes.empty() && !pads.empty() && !strides.empty() &&
      std::ranges::max(pads) > std::ranges::min(sizes) - std::ranges::max(strides);
  return may_be_empty && largest.dtype() == HXR_F32 ? largest.with("max", -FLT_MAX) : largest;
}

/// The pads, with enough more at the ends that each of Paddle's windows is whole.
Value whole_window_pads(const Site& site, const Window& window, const Shape& sizes) {
  Term pads = site.term(window.pads(sizes));
  if (site.flag("ceil_mode")) {
    pads = pads + pads.list(Shape(sizes.size())).joined({pads.list(site.ints("strides")) - 1});
  }
  return site.op("covering_pads", {window.input(), pads}, window.attributes({{"window", sizes}}));
}

Value pool(Site& site) {
  const Window window(site, "X");
  const std::string_view kind = site.string("pooling_type");
  require(kind == "max" || kind == "avg", "attribute 'pooling_type' must be max or avg, but is '", kind, "'");
  const Shape sizes = site.fixed_ints("ksize");
  const Value x = window.input();
  if (site.flag("global_pooling") ||
      (site.flag("adaptive") && sizes.size() == window.spatial_axes().size() &&
       std::ranges::count(sizes, 1) == std::ssize(sizes))) {
    return window.restored(site.op(kind == "max" ? "reduce_max" : "reduce_mean", {x},
                                   {{"axes", window.spatial_axes()}, {"keep_dims", true}}));
  }
  if (site.flag("adaptive")) {
    return window.restored(adaptive_pool(site, x, sizes, kind == "max", 1)[0]);
  }
  sdk::Attributes attributes = window.attributes(
      {{"window", sizes}, {"ceil_mode", site.flag("ceil_mode")}, {"keep_partial", true}});
  const Term pads = site.term(window.pads(sizes));
  if (kind == "max") {
    return window.restored(floored(site, site.term(x).with("max_pool", pads, attributes), sizes));
  }
  const bool counts_pads = !site.flag("exclusive", true);
  attributes.emplace_back("count_pads", counts_pads);
  const Term means = site.term(site.op("average_pool", {x, pads}, attributes));
  return window.restored(counts_pads ? with_paddles_divisors(site, site.term(x), means, pads, sizes)
                                     : means);
}

/// (sum of x^p)^(1/p). More zeros at the ends make every window whole, and a mean then gives a sum.
Value lp_pool(Site& site) {
  const Window window(site, "X");
  const Term x = site.term(window.input());
  const Shape sizes = site.fixed_ints("ksize");
  const double order = site.real("norm_type", 2);
  const Value pads = whole_window_pads(site, window, sizes);
  const Term means =
      x.with("pow", order)
          .with("average_pool", pads, window.attributes({{"window", sizes}, {"count_pads", true}}));
  const Term taps = x.list(sizes).reduced("reduce_prod", Shape{0}).as(x.dtype());
  return window.restored((means * taps).with("pow", 1 / order));
}

/// The mask has each largest cell's place in its own plane.
Value max_pool_with_index(Site& site) {
  const Window window(site, "X");
  const Term x = site.term(window.input());
  const bool is_global = site.flag("global_pooling");
  const Shape sizes = is_global ? Shape(x.rank() - 2, 1) : site.fixed_ints("ksize");
  if (is_global || site.flag("adaptive")) {
    const Values results = adaptive_pool(site, x, sizes, true, 2);
    site.set("Mask", {results[1]});
    return results[0];
  }
  const sdk::Attributes attributes = window.attributes({{"window", sizes}});
  const Value pads = whole_window_pads(site, window, sizes);
  const Term places = x.with("arg_max_pool", pads, attributes);
  site.set("Mask", {places.with("mod", x.volume(2, x.rank())).as(HXR_I32)});
  return floored(site, x.with("max_pool", pads, attributes), sizes);
}

/// Paddle copies an image whose extents stay the same, whatever the scales were.
Value unless_unchanged(const Term& scales, const Term& extents) {
  if (scales.is_constant()) {
    const auto [least, most] = std::ranges::minmax(scales.load().to_vector<double>());
    if (least < 1 || most == 1 || most >= 2) {
      return scales;
    }
  }
  const Term before = extents.as(HXR_F32);
  return (before * scales)
      .apply("floor")
      .with("equal", before)
      .reduced("reduce_min", Shape{0})
      .select(scales.number(1), scales);
}

/// Sizes, or for the second versions scales, from the first of the many places that gives any.
Value target_of(const Site& site, Value x) {
  site.pass_over({"Scale"});
  if (site.optional("SizeTensor") || site.optional("OutSize")) {
    return site.int_list("", {"SizeTensor", "OutSize"});
  }
  const std::vector<double> scales = site.reals("scale");
  if (!site.optional("Scale") && (scales.empty() || scales[0] <= 0)) {
    const Shape sizes{site.integer("out_d", 0), site.integer("out_h", 0), site.integer("out_w")};
    return site.builder.ints({sizes.end() - (x.rank() - 2), sizes.end()});
  }
  const Value given = site.optional("Scale") ? site.in("Scale") : site.builder.list(scales);
  const Value both =
      site.op("expand", {site.cast(given, HXR_F32), site.builder.ints({x.rank() - 2})});
  return site.node().op().ends_with("_v2") || site.node().op() == "interp_antialias"
             ? unless_unchanged(site.term(both), site.term(x).extents(2, x.rank()))
             : site.cast(site.op("mul", {site.cast(site.extents(x, 2, x.rank()), HXR_F32), both}),
                         HXR_I64);
}

Value interpolate(Site& site) {
  const Window window(site, "X", "data_layout");
  // Paddle-Lite may write the method with a capital.
  const std::string_view method = site.string("interp_method");
  supported_if(method.empty() || site.node().op().substr(1).starts_with(method.substr(1)), "attribute 'interp_method' must match the operator's name, but is '", method, "'");
  const bool nearest = site.node().op().starts_with("nearest");
  const bool corners = site.flag("align_corners", true);
  const bool cubic = site.node().op().starts_with("bicubic");
  const bool centres = !nearest && site.integer("align_mode", 1) == 0;
  const std::string_view mode = cubic ? "cubic" : "linear";
  const std::string_view linear_coordinates = centres ? "pytorch_half_pixel" : "asymmetric";
  const std::string_view coordinates = cubic ? "paddle_half_pixel" : linear_coordinates;
  return window.restored(
      site.op("resize", {window.input(), target_of(site, window.input())},
              {{"axes", window.spatial_axes()},
               {"mode", nearest ? "nearest" : mode},
               {"coordinates", corners ? "align_corners" : coordinates},
               {"rounding", std::string_view(corners ? "round_prefer_ceil" : "floor")},
               {"cubic_a", -0.75}}));
}

/// Pillow's filters, which widen as the image shrinks.
Value interpolate_smoothly(Site& site) {
  const Window window(site, "X", "data_layout");
  const std::string_view method = site.string("interp_method");
  supported_if(method == "bilinear" || method == "bicubic", "attribute 'interp_method' must be bilinear or bicubic, but is '", method, "'");
  supported_if(!site.flag("align_corners"), "attribute 'align_corners' is set, which is not implemented with antialiasing");
  return window.restored(site.op("resize", {window.input(), target_of(site, window.input())},
                                 {{"axes", window.spatial_axes()},
                                  {"mode", method.substr(2)},
                                  {"coordinates", std::string_view("half_pixel")},
                                  {"rounding", std::string_view("floor")},
                                  {"cubic_a", -0.5},
                                  {"antialias", true},
                                  {"exclude_outside", true}}));
}

}  // namespace

Ops resampling_ops() {
  return {
      lowered("pool2d", pool),
      lowered("pool3d", pool),
      lowered("lp_pool2d", lp_pool),
      lowered("interp_antialias", interpolate_smoothly),
      lowered("max_pool2d_with_index", max_pool_with_index),
      lowered("max_pool3d_with_index", max_pool_with_index),
      lowered("linear_interp", interpolate),
      lowered("linear_interp_v2", interpolate),
      lowered("trilinear_interp", interpolate),
      lowered("trilinear_interp_v2", interpolate),
      lowered("bicubic_interp", interpolate),
      lowered("bicubic_interp_v2", interpolate),
      lowered("nearest_interp", interpolate),
      lowered("nearest_interp_v2", interpolate),
      lowered("bilinear_interp", interpolate),
      lowered("bilinear_interp_v2", interpolate),
  };
}

}  // namespace hexrun::paddle
