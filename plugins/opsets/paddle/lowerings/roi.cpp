// `roi_align` and `roi_pool`, which pool regions of interest.
#include "lowerings/context.hpp"

namespace hexrun::paddle {
namespace {

/// Returns the index of the image that each box belongs to. Paddle 1.8 may give the boxes' offsets
/// as a tensor.
Value images_of_boxes(const LoweringContext& context) {
  Value counts = context.optional("RoisNum");
  if (context.optional("RoisLod")) {
    const Term offsets = context.term("RoisLod").flat();
    counts = offsets.sliced(0, 1, INT64_MAX) - offsets.sliced(0, 0, -1);
  }
  return context.helper("box_images", {{"Images", context.extents(context.in("X"), 0, 1)},
                                       {"ROIs", context.in("ROIs")},
                                       {"ROIs@lod", context.in("ROIs@lod")},
                                       {"RoisNum", counts}});
}

Value roi_pool(LoweringContext& context) {
  return context.helper(
      "box_maxima",
      {{"X", context.in("X")}, {"ROIs", context.in("ROIs")}, {"Images", images_of_boxes(context)}},
      {{"sizes", Shape{context.integer("pooled_height", 1), context.integer("pooled_width", 1)}},
       {"scale", context.real("spatial_scale", 1)}});
}

Value roi_align(LoweringContext& context) {
  return context.op(
      "roi_align", {context.in("X"), context.in("ROIs"), images_of_boxes(context)},
      {{"sizes", Shape{context.integer("pooled_height", 1), context.integer("pooled_width", 1)}},
       {"scale", context.real("spatial_scale", 1)},
       {"sampling_ratio", context.integer("sampling_ratio", -1)},
       {"aligned", context.flag("aligned")}});
}

}  // namespace

Ops roi_ops() {
  return {
      lowered("roi_pool", roi_pool),
      lowered("roi_align", roi_align),
  };
}

}  // namespace hexrun::paddle
