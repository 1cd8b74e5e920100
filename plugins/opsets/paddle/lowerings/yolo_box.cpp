// `yolo_box` and `polygon_box_transform`, which turn the maps that detectors predict into boxes.
//
// YOLOv3 (Redmon and Farhadi, 2018) predicts (tx, ty, tw, th, objectness, classes...) for each
// anchor of each grid cell:
//
//   centre = (sigmoid(tx, ty) + cell) / grid size × picture size
//   size   = anchor × e^(tw, th) / input size × picture size
//   score  = sigmoid(objectness) × sigmoid(class)
#include "lowerings/window.hpp"

namespace hexrun::paddle {
namespace {

/// The map has 5 + classes channels for each anchor, after one more for each if it is IoU-aware.
Value yolo_box(LoweringContext& context) {
  const Term x = context.term(Window(context, "X").input());
  const Shape anchors = context.ints("anchors");
  require(!anchors.empty() && anchors.size() % 2 == 0,
          "attribute 'anchors' must be pairs of a width and a height, but is ", anchors);
  const int64_t count = std::ssize(anchors) / 2;
  const int64_t first = context.flag("iou_aware") ? count : 0;
  const Term classes = x.count(context.integer("class_num"));
  const auto by_cell = [&](const Term& channels, const Term& each) {
    return channels.reshaped({x.extent(0), x.count(count), each, x.extents(2, 4)})
        .transposed({0, 1, 3, 4, 2});
  };
  const Term cells = by_cell(x.sliced(1, first, INT64_MAX), classes + 5);
  Term confidence = cells.sliced(4, 4, 5).apply("sigmoid");
  if (first > 0) {
    const double share = context.real("iou_aware_factor", 0.5);
    confidence = confidence.with("pow", 1 - share) *
                 by_cell(x.sliced(1, 0, first), x.count(1)).apply("sigmoid").with("pow", share);
  }

  // Pairs have the width first.
  const Term grid = x.extent(3).joined({x.extent(2)}).as(x.dtype());
  const Term picture =
      context.term("ImgSize").gathered(1, x.list({1, 0})).as(x.dtype()).unsqueezed({1, 2, 3});
  const Term corners = (x.positions(3).unsqueezed({1}) * x.list({1, 0}) +
                        x.positions(2).unsqueezed({1, 2}) * x.list({0, 1}))
                           .as(x.dtype());
  const double scale = context.real("scale_x_y", 1);
  const Term centres =
      (cells.sliced(4, 0, 2).apply("sigmoid") * scale + corners - (scale - 1) / 2) * picture / grid;
  const Term sizes = x.list(anchors).as(x.dtype()).reshaped({x.list({count, 1, 1, 2})});
  const Term half_sizes = cells.sliced(4, 2, 4).apply("exp") * sizes * picture /
                          (grid * (2 * context.real("downsample_ratio", 32)));
  const Term boxes = context.flag("clip_bbox", true)
                         ? (centres - half_sizes)
                               .with("max", 0)
                               .joined({(centres + half_sizes).with("min", picture - 1)}, 4)
                         : (centres - half_sizes).joined({centres + half_sizes}, 4);

  const Term is_weak = confidence.with("less", context.real("conf_thresh", 0.01));
  const auto rows = [&](const Term& all) {
    return is_weak.select(x.number(0), all)
        .reshaped({x.extent(0), all.volume(1, 4), all.extent(4)});
  };
  context.set("Scores", {rows(confidence * cells.sliced(4, 5, INT64_MAX).apply("sigmoid"))});
  return rows(boxes);
}

/// Channels take turns as offsets along x and y, from a map at a quarter of the picture's size.
Value polygon_box_transform(LoweringContext& context) {
  const Term x = context.term(Window(context, "Input").input());
  const Term is_x = x.positions(1).with("mod", 2).with("equal", 0).unsqueezed({1, 2});
  return is_x.select(x.positions(3), x.positions(2).unsqueezed({1})).as(x.dtype()) * 4 - x;
}

}  // namespace

Ops yolo_box_ops() {
  return {lowered("yolo_box", yolo_box, "Boxes"),
          lowered("polygon_box_transform", polygon_box_transform, "Output")};
}

}  // namespace hexrun::paddle
