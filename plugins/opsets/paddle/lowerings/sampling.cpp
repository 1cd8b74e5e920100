// Operators that read an image at places that come from data.
#include "lowerings/site.hpp"

namespace hexrun::paddle {
namespace {

Value grid_sampler(Site& site) {
  const std::string_view mode = site.string("mode", "bilinear");
  supported_if(mode == "bilinear" || mode == "nearest", "attribute 'mode' must be bilinear or nearest, but is '", mode, "'");
  return site.op("grid_sample", {site.in("X"), site.in("Grid")},
                 {{"mode", std::string_view(mode == "bilinear" ? "linear" : "nearest_away")},
                  {"padding", site.string("padding_mode", "zeros")},
                  {"align_corners", site.flag("align_corners", true)}});
}

Value affine_grid(Site& site) {
  return site.op("affine_grid", {site.in("Theta"), site.int_list("output_shape", {"OutputShape"})},
                 {{"align_corners", site.flag("align_corners", true)}});
}

Value deformable_conv(Site& site) {
  return site.op("deform_conv",
                 {site.in("Input"), site.in("Filter"), site.in("Offset"), site.optional("Bias"),
                  site.optional("Mask")},
                 {{"strides", site.ints("strides", {1, 1})},
                  {"dilations", site.ints("dilations", {1, 1})},
                  {"pads", site.ints("paddings", {0, 0})},
                  {"groups", site.integer("groups", 1)},
                  {"offset_groups", site.integer("deformable_groups", 1)}});
}

/// For each box, the image that it is of. Paddle 1.8 may give their offsets as a tensor.
Value images_of_boxes(const Site& site) {
  Value counts = site.optional("RoisNum");
  if (site.optional("RoisLod")) {
    const Term offsets = site.term("RoisLod").flat();
    counts = offsets.sliced(0, 1, INT64_MAX) - offsets.sliced(0, 0, -1);
  }
  return site.helper("box_images", {{"Images", site.extents(site.in("X"), 0, 1)},
                                    {"ROIs", site.in("ROIs")},
                                    {"ROIs@lod", site.in("ROIs@lod")},
                                    {"RoisNum", counts}});
}

Value roi_pool(Site& site) {
  return site.helper(
      "box_maxima",
      {{"X", site.in("X")}, {"ROIs", site.in("ROIs")}, {"Images", images_of_boxes(site)}},
      {{"sizes", Shape{site.integer("pooled_height", 1), site.integer("pooled_width", 1)}},
       {"scale", site.real("spatial_scale", 1)}});
}

Value roi_align(Site& site) {
  return site.op(
      "roi_align", {site.in("X"), site.in("ROIs"), images_of_boxes(site)},
      {{"sizes", Shape{site.integer("pooled_height", 1), site.integer("pooled_width", 1)}},
       {"scale", site.real("spatial_scale", 1)},
       {"sampling_ratio", site.integer("sampling_ratio", -1)},
       {"aligned", site.flag("aligned")}});
}

}  // namespace

Ops sampling_ops() {
  return {
      lowered("grid_sampler", grid_sampler, "Output"),
      lowered_at_known_rank("affine_grid", affine_grid, "Output"),
      lowered("deformable_conv", deformable_conv, "Output"),
      lowered("deformable_conv_v1", deformable_conv, "Output"),
      lowered("roi_pool", roi_pool),
      lowered("roi_align", roi_align),
  };
}

}  // namespace hexrun::paddle
