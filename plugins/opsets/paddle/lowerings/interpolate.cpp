// The interpolation operators, such as `bilinear_interp_v2`, which all become `resize`.
#include "lowerings/window.hpp"

namespace hexrun::paddle {
namespace {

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

/// Returns the target sizes or, for the `_v2` operators, the scales. The first of the many slots
/// and attributes that gives any wins.
Value target_of(const LoweringContext& context, Value x) {
  context.pass_over({"Scale"});
  if (context.optional("SizeTensor") || context.optional("OutSize")) {
    return context.int_list("", {"SizeTensor", "OutSize"});
  }
  const std::vector<double> scales = context.reals("scale");
  if (!context.optional("Scale") && (scales.empty() || scales[0] <= 0)) {
    const Shape sizes{context.integer("out_d", 0), context.integer("out_h", 0),
                      context.integer("out_w")};
    return context.builder.ints({sizes.end() - (x.rank() - 2), sizes.end()});
  }
  const Value given =
      context.optional("Scale") ? context.in("Scale") : context.builder.list(scales);
  const Value both =
      context.op("expand", {context.cast(given, HXR_F32), context.builder.ints({x.rank() - 2})});
  return context.node().op().ends_with("_v2") || context.node().op() == "interp_antialias"
             ? unless_unchanged(context.term(both), context.term(x).extents(2, x.rank()))
             : context.cast(
                   context.op("mul",
                              {context.cast(context.extents(x, 2, x.rank()), HXR_F32), both}),
                   HXR_I64);
}

Value interpolate(LoweringContext& context) {
  const Window window(context, "X", "data_layout");
  // Paddle-Lite may write the method with a capital.
  const std::string_view method = context.string("interp_method");
  supported_if(method.empty() || context.node().op().substr(1).starts_with(method.substr(1)),
               "attribute 'interp_method' must match the operator's name, but is '", method, "'");
  const bool nearest = context.node().op().starts_with("nearest");
  const bool corners = context.flag("align_corners", true);
  const bool cubic = context.node().op().starts_with("bicubic");
  const bool centres = !nearest && context.integer("align_mode", 1) == 0;
  const std::string_view mode = cubic ? "cubic" : "linear";
  const std::string_view linear_coordinates = centres ? "pytorch_half_pixel" : "asymmetric";
  const std::string_view coordinates = cubic ? "paddle_half_pixel" : linear_coordinates;
  return window.restored(
      context.op("resize", {window.input(), target_of(context, window.input())},
                 {{"axes", window.spatial_axes()},
                  {"mode", nearest ? "nearest" : mode},
                  {"coordinates", corners ? "align_corners" : coordinates},
                  {"rounding", std::string_view(corners ? "round_prefer_ceil" : "floor")},
                  {"cubic_a", -0.75}}));
}

/// Interpolates with Pillow's antialiasing filters, which widen as the image shrinks.
Value interpolate_smoothly(LoweringContext& context) {
  const Window window(context, "X", "data_layout");
  const std::string_view method = context.string("interp_method");
  supported_if(method == "bilinear" || method == "bicubic",
               "attribute 'interp_method' must be bilinear or bicubic, but is '", method, "'");
  supported_if(!context.flag("align_corners"),
               "attribute 'align_corners' is set, which is not implemented with antialiasing");
  return window.restored(context.op("resize", {window.input(), target_of(context, window.input())},
                                    {{"axes", window.spatial_axes()},
                                     {"mode", method.substr(2)},
                                     {"coordinates", std::string_view("half_pixel")},
                                     {"rounding", std::string_view("floor")},
                                     {"cubic_a", -0.5},
                                     {"antialias", true},
                                     {"exclude_outside", true}}));
}

}  // namespace

Ops interpolate_ops() {
  return {
      lowered("interp_antialias", interpolate_smoothly), lowered("linear_interp", interpolate),
      lowered("linear_interp_v2", interpolate),          lowered("trilinear_interp", interpolate),
      lowered("trilinear_interp_v2", interpolate),       lowered("bicubic_interp", interpolate),
      lowered("bicubic_interp_v2", interpolate),         lowered("nearest_interp", interpolate),
      lowered("nearest_interp_v2", interpolate),         lowered("bilinear_interp", interpolate),
      lowered("bilinear_interp_v2", interpolate),
  };
}

}  // namespace hexrun::paddle
