// Resize, and Upsample before it.
#include "operands.hpp"

namespace hexrun::onnx {
namespace {

/// Version 11 has no optional scales, so exporters write an empty tensor for none.
bool is_given(Value operand) { return operand && operand.type().size() != 0; }

struct Placing {
  std::string_view coordinates;
  std::string_view rounding;
  std::string_view fit = "stretch";
  Value region;
};

/// Integers are interpolated as floats, and rounded.
Values resized(Node node, Builder builder, Value target, const Placing& placing) {
  const Term x(builder, node.input(0));
  const std::string_view mode = node.string("mode", "nearest");
  const bool rounds = mode != "nearest" && !is_float(x.dtype());
  const hxr_dtype real = size_of(x.dtype()) <= 2 ? HXR_F32 : HXR_F64;
  const Term result(
      builder,
      builder.op("resize", {rounds ? x.as(real) : x, target, placing.region},
                 {{"axes", normalize_axes(node.ints("axes", range_of_axes(0, x.rank())), x.rank())},
                  {"mode", mode == "bilinear" ? "linear" : mode},
                  {"coordinates", placing.coordinates},
                  {"rounding", placing.rounding},
                  {"fit", placing.fit},
                  {"fill", node.real("extrapolation_value", 0)},
                  {"cubic_a", node.real("cubic_coeff_a", -0.75)},
                  {"antialias", node.flag("antialias")},
                  {"exclude_outside", node.flag("exclude_outside")}}));
  return {rounds ? result.apply("round").as(x.dtype()) : result};
}

Values lower_resize(Node node, Builder builder) {
  const Value scales = node.input(2);
  const Value sizes = node.input(3);
  const bool may_be_empty = is_given(scales) && !scales.type().has_shape();
  require(is_given(scales) != is_given(sizes) || may_be_empty,
          "exactly one of the inputs 'scales' and 'sizes' must be given, but ",
          is_given(sizes) ? "both are" : "neither is");
  const Value target = is_given(sizes) ? sizes : scales;
  require(target.dtype() == (is_given(sizes) ? HXR_I64 : HXR_F32),
          is_given(sizes) ? "input 'sizes' must be i64" : "input 'scales' must be f32", ", but is ",
          target.type());
  Placing placing{node.string("coordinate_transformation_mode", "half_pixel"),
                  node.string("nearest_mode", "round_prefer_floor")};
  if (is_given(sizes)) {
    placing.fit = node.string("keep_aspect_ratio_policy", placing.fit);
  }
  if (placing.coordinates == "tf_crop_and_resize") {
    require(is_given(node.input(1)),
            "the mode tf_crop_and_resize needs the input 'roi', which is left out");
    placing.region = cast(builder, node.input(1), HXR_F32);
  }
  return resized(node, builder, target, placing);
}

/// If a node has both scales and sizes, only their lengths say which one is meant, so the lowering
/// waits until those are known.
bool hides_choice(Node node, size_t input) {
  return input == 3 && is_given(node.input(2)) && is_given(node.input(3)) &&
         !node.input(3).type().has_shape();
}

/// The specification of these versions does not say where the pixels lie, so this follows ONNX
/// Runtime.
Values lower_upsample(Node node, Builder builder) {
  Value scales = node.input(1);
  if (!scales) {
    const auto listed = node.floats("scales");
    scales = builder.list(std::vector<float>(listed.begin(), listed.end()));
  }
  require(scales.dtype() == HXR_F32, "input 'scales' must be f32, but is ", scales.type());
  return resized(node, builder, scales, {"asymmetric", "floor_or_ceil_if_shrinking"});
}

}  // namespace

Ops resize_ops() {
  return {
      {.name = "Upsample", .since = 7, .attributes = "mode scales", .lower = lower_upsample},
      {.name = "Upsample", .since = 9, .inputs = 2, .attributes = "mode", .lower = lower_upsample},
      {.name = "Resize", .since = 10, .inputs = 2, .attributes = "mode", .lower = lower_upsample},
      {.name = "Resize",
       .since = 11,
       .inputs = {1, 4},
       .attributes = "antialias axes coordinate_transformation_mode cubic_coeff_a "
                     "exclude_outside extrapolation_value keep_aspect_ratio_policy mode "
                     "nearest_mode",
       .lower = lower_resize,
       .needs_constant = hides_choice},
  };
}

}  // namespace hexrun::onnx
