// `grid_sampler`, `affine_grid` and `deformable_conv`, which read an image at coordinates that come
// from data.
#include "lowerings/context.hpp"

namespace hexrun::paddle {
namespace {

Value grid_sampler(LoweringContext& context) {
  const std::string_view mode = context.string("mode", "bilinear");
  supported_if(mode == "bilinear" || mode == "nearest",
               "attribute 'mode' must be bilinear or nearest, but is '", mode, "'");
  return context.op("grid_sample", {context.in("X"), context.in("Grid")},
                    {{"mode", std::string_view(mode == "bilinear" ? "linear" : "nearest_away")},
                     {"padding", context.string("padding_mode", "zeros")},
                     {"align_corners", context.flag("align_corners", true)}});
}

Value affine_grid(LoweringContext& context) {
  return context.op("affine_grid",
                    {context.in("Theta"), context.int_list("output_shape", {"OutputShape"})},
                    {{"align_corners", context.flag("align_corners", true)}});
}

Value deformable_conv(LoweringContext& context) {
  return context.op("deform_conv",
                    {context.in("Input"), context.in("Filter"), context.in("Offset"),
                     context.optional("Bias"), context.optional("Mask")},
                    {{"strides", context.ints("strides", {1, 1})},
                     {"dilations", context.ints("dilations", {1, 1})},
                     {"pads", context.ints("paddings", {0, 0})},
                     {"groups", context.integer("groups", 1)},
                     {"offset_groups", context.integer("deformable_groups", 1)}});
}

}  // namespace

Ops grid_sample_ops() {
  return {
      lowered("grid_sampler", grid_sampler, "Output"),
      lowered_at_known_rank("affine_grid", affine_grid, "Output"),
      lowered("deformable_conv", deformable_conv, "Output"),
      lowered("deformable_conv_v1", deformable_conv, "Output"),
  };
}

}  // namespace hexrun::paddle
