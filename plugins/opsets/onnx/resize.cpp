// Resize, from the version that gave it coordinate modes.
#include "operands.hpp"

namespace hexrun::onnx {
namespace {

/// Version 11 has no optional scales, so exporters write an empty tensor for none.
bool is_given(Value operand) { return operand && operand.type().size() != 0; }

Values lower_resize(Node node, Builder builder) {
  const Value x = node.input(0);
  const Value scales = node.input(2);
  const Value sizes = node.input(3);
  require(is_given(scales) != is_given(sizes), "it needs either scales or sizes");
  const Value target = is_given(sizes) ? sizes : scales;
  require(target.dtype() == (is_given(sizes) ? HXR_I64 : HXR_F32), "its ",
          is_given(sizes) ? "sizes" : "scales", " are ", target.type());
  const std::string_view policy = node.string("keep_aspect_ratio_policy", "stretch");
  supported_if(policy == "stretch" || !is_given(sizes), "the keep_aspect_ratio_policy '", policy,
               "' is not implemented");
  return {
      builder.op("resize", {x, target},
                 {{"axes", normalize_axes(node.ints("axes", range_of_axes(0, x.rank())), x.rank())},
                  {"mode", node.string("mode", "nearest")},
                  {"coordinates", node.string("coordinate_transformation_mode", "half_pixel")},
                  {"rounding", node.string("nearest_mode", "round_prefer_floor")},
                  {"cubic_a", node.real("cubic_coeff_a", -0.75)},
                  {"antialias", node.flag("antialias")},
                  {"exclude_outside", node.flag("exclude_outside")}})};
}

}  // namespace

Ops resize_ops() {
  // `roi` and `extrapolation_value` apply only to tf_crop_and_resize, which `base` refuses.
  return {{.name = "Resize",
           .since = 11,
           .inputs = {1, 4},
           .attributes = "antialias axes coordinate_transformation_mode cubic_coeff_a "
                         "exclude_outside extrapolation_value keep_aspect_ratio_policy mode "
                         "nearest_mode",
           .lower = lower_resize}};
}

}  // namespace hexrun::onnx
