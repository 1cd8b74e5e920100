// Pooling and interpolation.
#include "lowerings/window.hpp"

namespace hexrun::paddle {
namespace {

Value pool2d(Site& site) {
  const Window window(site, "X");
  const std::string_view kind = site.string("pooling_type");
  require(kind == "max" || kind == "avg", "its pooling_type '", kind, "' is unknown");
  const Shape sizes = site.fixed_ints("ksize");
  const Value x = window.input();
  if (site.flag("global_pooling") || (site.flag("adaptive") && sizes == Shape{1, 1})) {
    return window.restored(site.op(kind == "max" ? "reduce_max" : "reduce_mean", {x},
                                   {{"axes", Shape{2, 3}}, {"keep_dims", true}}));
  }
  if (site.flag("adaptive")) {
    return window.restored(
        site.builder.node({.op = "adaptive_pool",
                           .inputs = {x},
                           .attributes = {{"sizes", sizes}, {"max", kind == "max"}},
                           .domain = "paddle"})[0]);
  }
  sdk::Attributes attributes = window.attributes(
      {{"window", sizes}, {"ceil_mode", site.flag("ceil_mode")}, {"keep_partial", true}});
  if (kind == "avg") {
    attributes.emplace_back("count_pads", !site.flag("exclusive", true));
  }
  return window.restored(
      site.op(kind == "max" ? "max_pool" : "average_pool", {x, window.pads(sizes)}, attributes));
}

/// Sizes, or for the second versions scales, from the first of the many places that gives any.
Value target_of(const Site& site, Value x) {
  if (site.optional("SizeTensor") || site.optional("OutSize")) {
    return site.int_list("", {"SizeTensor", "OutSize"});
  }
  const std::vector<double> scales = site.reals("scale");
  if (!site.optional("Scale") && (scales.empty() || scales[0] <= 0)) {
    return site.builder.ints({site.integer("out_h"), site.integer("out_w")});
  }
  const Value given = site.optional("Scale") ? site.in("Scale") : site.builder.list(scales);
  const Value both = site.op("expand", {site.cast(given, HXR_F32), site.builder.ints({2})});
  return site.node().op().ends_with("_v2")
             ? both
             : site.cast(site.op("mul", {site.cast(site.extents(x, 2, 4), HXR_F32), both}),
                         HXR_I64);
}

Value interpolate(Site& site) {
  const Window window(site, "X", "data_layout");
  const bool nearest = site.node().op().starts_with("nearest");
  const bool corners = site.flag("align_corners", true);
  const bool centres = !nearest && site.integer("align_mode", 1) == 0;
  const std::string_view coordinates = centres ? "pytorch_half_pixel" : "asymmetric";
  return window.restored(
      site.op("resize", {window.input(), target_of(site, window.input())},
              {{"axes", Shape{2, 3}},
               {"mode", std::string_view(nearest ? "nearest" : "linear")},
               {"coordinates", corners ? "align_corners" : coordinates},
               {"rounding", std::string_view(corners ? "round_prefer_ceil" : "floor")},
               {"cubic_a", 0.0}}));
}

}  // namespace

Ops resampling_ops() {
  return {
      lowered("pool2d", pool2d),
      lowered("nearest_interp", interpolate),
      lowered("nearest_interp_v2", interpolate),
      lowered("bilinear_interp", interpolate),
      lowered("bilinear_interp_v2", interpolate),
  };
}

}  // namespace hexrun::paddle
