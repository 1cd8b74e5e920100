// RoiAlign and MaxRoiPool, which pool regions of interest.
#include <cmath>

#include "common/pacer.hpp"
#include "operands.hpp"

namespace hexrun::onnx {
namespace {

Values lower_roi_align(Node node, Builder builder) {
  const bool is_aligned =
      node.version() >= 16 && choice_of(node, "coordinate_transformation_mode",
                                        {"half_pixel", "output_half_pixel"}) == "half_pixel";
  return {builder.op(
      "roi_align", node.inputs(),
      {{"sizes", Shape{node.integer("output_height", 1), node.integer("output_width", 1)}},
       {"scale", node.real("spatial_scale", 1)},
       {"sampling_ratio", node.integer("sampling_ratio", 0)},
       {"aligned", is_aligned},
       {"largest", choice_of(node, "mode", {"avg", "max"}) == "max"}})};
}

sdk::Types infer_roi_pool(Node node, sdk::Inputs inputs) {
  const Dims sizes = node.ints("pooled_shape");
  require(inputs[0].rank == 4 && may_match(inputs[1].shape(), Shape{HXR_UNKNOWN, 5}) &&
              sizes.size() == 2 && std::ranges::min(sizes) > 0,
          "the operator needs [batch, channels, height, width], rows of an image index and four "
          "corners, and a positive height and width, but has ",
          inputs[0], ", ", inputs[1], " and a pooled_shape of ", sizes);
  supported_if(inputs[0].dtype == HXR_F32 && inputs[1].dtype == HXR_F32,
               "the operator is implemented only for f32, but the inputs are ", inputs[0], " and ",
               inputs[1]);
  return {{HXR_F32, {inputs[1].dims[0], inputs[0].dims[1], sizes[0], sizes[1]}}};
}

/// RoI max pooling (Girshick, "Fast R-CNN", 2015). A box's corners are rounded to pixels and
/// include the last one. Bin b covers [floor(b × size), ceil((b + 1) × size)), and gives 0 if that
/// is empty.
void run_roi_pool(Node node, sdk::Call call) {
  const TensorView x = call.input(0);
  const std::span<const float> boxes = call.input(1).elements<const float>();
  const Dims shape = call.output().shape();
  const auto scale = static_cast<float>(node.real("spatial_scale", 1));
  float* out = call.output().elements<float>().data();
  base::Pacer pacer;
  for (const float* box = boxes.data(); box != boxes.data() + boxes.size(); box += 5) {
    require(box[0] >= 0 && box[0] < static_cast<float>(x.dims[0]), "a box belongs to image ",
            Decimal{box[0]}, ", but the batch has ", x.dims[0], " images");
    const auto cells_of = [&](int64_t bin, size_t axis) {
      const float first = std::round(box[4 - axis] * scale);
      const float size = std::fmax(std::round(box[6 - axis] * scale) - first + 1, 1) / shape[axis];
      const auto inside = [&](float cell) {
        return static_cast<int64_t>(std::fmin(std::fmax(first + cell, 0), x.dims[axis]));
      };
      return std::pair(inside(std::floor(bin * size)), inside(std::ceil((bin + 1) * size)));
    };
    for (int64_t bin = 0; bin < count_elements(shape.subspan(1)); ++bin) {
      const auto [top, bottom] = cells_of(bin / shape[3] % shape[2], 2);
      const auto [left, right] = cells_of(bin % shape[3], 3);
      const int64_t plane = static_cast<int64_t>(box[0]) * shape[1] + bin / shape[3] / shape[2];
      pacer.stop_if_cancelled_before(1 + (bottom - top) * (right - left));
      float largest = top < bottom && left < right ? -INFINITY : 0;
      for (int64_t row = top; row < bottom && left < right; ++row) {
        const auto line = x.elements<const float>().subspan((plane * x.dims[2] + row) * x.dims[3]);
        largest = std::max(largest, std::ranges::max(line.subspan(left, right - left)));
      }
      *out++ = largest;
    }
  }
}

}  // namespace

Ops roi_ops() {
  return {
      {.name = "RoiAlign",
       .since = 10,
       .inputs = 3,
       .attributes = "mode output_height output_width sampling_ratio spatial_scale",
       .lower = lower_roi_align},
      {.name = "RoiAlign",
       .since = 16,
       .inputs = 3,
       .attributes = "coordinate_transformation_mode mode output_height output_width "
                     "sampling_ratio spatial_scale",
       .lower = lower_roi_align},
      {.name = "MaxRoiPool",
       .inputs = 2,
       .attributes = "pooled_shape spatial_scale",
       .infer = infer_roi_pool,
       .run = run_roi_pool},
  };
}

}  // namespace hexrun::onnx
