// GridSample, AffineGrid and DeformConv, which read an image at coordinates that come from data.
#include "operands.hpp"

namespace hexrun::onnx {
namespace {

/// Version 16 says "bilinear" and "bicubic".
Values lower_grid_sample(Node node, Builder builder) {
  std::string_view mode =
      choice_of(node, "mode", {"linear", "nearest", "cubic", "bilinear", "bicubic"});
  mode.remove_prefix(mode.starts_with("bi") ? 2 : 0);
  return {
      builder.op("grid_sample", node.inputs(),
                 {{"mode", mode},
                  {"padding", choice_of(node, "padding_mode", {"zeros", "border", "reflection"})},
                  {"align_corners", node.flag("align_corners")}})};
}

/// The length of the input `size` decides the grid's rank, so the lowering waits until it is known.
bool hides_rank(Node node, size_t input) { return input == 1 && !node.input(1).type().has_shape(); }

Values lower_affine_grid(Node node, Builder builder) {
  return {
      builder.op("affine_grid", node.inputs(), {{"align_corners", node.flag("align_corners")}})};
}

Values lower_deform_conv(Node node, Builder builder) {
  const size_t rank = std::max<int64_t>(node.input(1).rank() - 2, 0);
  const Dims sizes = node.input(1).shape().last(rank);
  require(!node.has("kernel_shape") || may_match(node.ints("kernel_shape"), sizes),
          "attribute 'kernel_shape' must match the weights' kernel ", sizes, ", but is ",
          node.ints("kernel_shape", {}));
  return {builder.op("deform_conv", node.inputs(),
                     {{"strides", node.ints("strides", Shape(rank, 1))},
                      {"dilations", node.ints("dilations", Shape(rank, 1))},
                      {"pads", node.ints("pads", Shape(2 * rank))},
                      {"groups", node.integer("group", 1)},
                      {"offset_groups", node.integer("offset_group", 1)}})};
}

}  // namespace

Ops grid_sample_ops() {
  return {
      {.name = "GridSample",
       .since = 16,
       .inputs = 2,
       .attributes = "align_corners mode padding_mode",
       .lower = lower_grid_sample},
      {.name = "AffineGrid",
       .since = 20,
       .inputs = 2,
       .attributes = "align_corners",
       .lower = lower_affine_grid,
       .needs_constant = hides_rank},
      {.name = "DeformConv",
       .since = 19,
       .inputs = {3, 5},
       .attributes = "dilations group kernel_shape offset_group pads strides",
       .lower = lower_deform_conv},
  };
}

}  // namespace hexrun::onnx
