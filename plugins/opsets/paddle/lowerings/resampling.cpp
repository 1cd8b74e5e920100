// Pooling and interpolation.
#include "lowerings/window.hpp"

namespace hexrun::paddle {
namespace {

Values adaptive_pool(const Site& site, Value x, const Shape& sizes, bool largest, size_t outputs) {
  return site.builder.node(
      {"adaptive_pool", {x}, {{"sizes", sizes}, {"max", largest}}, outputs, "paddle"});
}

Value pool(Site& site) {
  const Window window(site, "X");
  const std::string_view kind = site.string("pooling_type");
  require(kind == "max" || kind == "avg", "its pooling_type '", kind, "' is unknown");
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
  if (kind == "avg") {
    attributes.emplace_back("count_pads", !site.flag("exclusive", true));
  }
  return window.restored(
      site.op(kind == "max" ? "max_pool" : "average_pool", {x, window.pads(sizes)}, attributes));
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
  const sdk::Attributes attributes =
      window.attributes({{"window", sizes}, {"ceil_mode", site.flag("ceil_mode")}});
  const Term places = x.with("arg_max_pool", window.pads(sizes), attributes);
  site.set("Mask", {places.with("mod", x.volume(2, x.rank())).as(HXR_I32)});
  return x.with("max_pool", window.pads(sizes), attributes);
}

/// Sizes, or for the second versions scales, from the first of the many places that gives any.
Value target_of(const Site& site, Value x) {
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
  return site.node().op().ends_with("_v2")
             ? both
             : site.cast(site.op("mul", {site.cast(site.extents(x, 2, x.rank()), HXR_F32), both}),
                         HXR_I64);
}

Value interpolate(Site& site) {
  const Window window(site, "X", "data_layout");
  // Paddle-Lite may write the method with a capital.
  const std::string_view method = site.string("interp_method");
  supported_if(method.empty() || site.node().op().substr(1).starts_with(method.substr(1)),
               "its interp_method '", method, "' is not implemented");
  const bool nearest = site.node().op().starts_with("nearest");
  const bool corners = site.flag("align_corners", true);
  const bool cubic = site.node().op().starts_with("bicubic");
  const bool centres = cubic || (!nearest && site.integer("align_mode", 1) == 0);
  const std::string_view mode = cubic ? "cubic" : "linear";
  const std::string_view coordinates = centres ? "pytorch_half_pixel" : "asymmetric";
  return window.restored(
      site.op("resize", {window.input(), target_of(site, window.input())},
              {{"axes", window.spatial_axes()},
               {"mode", nearest ? "nearest" : mode},
               {"coordinates", corners ? "align_corners" : coordinates},
               {"rounding", std::string_view(corners ? "round_prefer_ceil" : "floor")},
               {"cubic_a", -0.75}}));
}

}  // namespace

Ops resampling_ops() {
  return {
      lowered("pool2d", pool),
      lowered("pool3d", pool),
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
