// Pad, CenterCropPad and Tile.
#include "operands.hpp"

namespace hexrun::onnx {
namespace {

/// Expands the pads of some axes to all the axes. The other axes gather a 0 that is appended to the
/// list.
Term pads_of_all_axes(Builder builder, const Term& pads, const Shape& axes, int64_t rank) {
  const int64_t count = std::ssize(axes);
  require(pads.rank() == 1 && (pads.type().size() == 2 * count || !pads.type().has_shape()),
          "input 'pads' must have a start and an end for each of the axes ", axes, ", but is ",
          pads.type());
  Shape places(2 * rank, 2 * count);
  for (int64_t i = 0; i < count; ++i) {
    require(places[axes[i]] == 2 * count, "the axes must not list one twice, but are ", axes);
    places[axes[i]] = i;
    places[rank + axes[i]] = count + i;
  }
  return pads.with("concat", builder.ints({0}), {{"axis", 0}})
      .with("gather", builder.ints(places), {{"axis", 0}});
}

Values lower_pad(Node node, Builder builder) {
  const Term x(builder, node.input(0));
  Term pads(builder, node.input(1) ? node.input(1) : builder.ints(node.ints("pads", {})));
  pads = pads.rank() == 2 ? pads.flat() : pads;  // ONNX Runtime takes a matrix of one row.
  if (const std::optional<Shape> axes = given_axes(node, 3)) {
    pads = pads_of_all_axes(builder, pads, normalize_axes(*axes, x.rank()), x.rank());
  }
  const bool has_fill = node.input(2) && node.input(2).type().size() != 0;
  const Term fill =
      has_fill ? Term(builder, node.input(2)).as_scalar() : x.number(node.real("value", 0));
  return {builder.op("pad", {x, pads, fill}, {{"mode", node.string("mode", "constant")}})};
}

Values lower_tile(Node node, Builder builder) { return {builder.op("tile", node.inputs())}; }

/// Division rounds toward zero, so the odd element of a crop or of a pad goes to the end.
Values lower_center_crop_pad(Node node, Builder builder) {
  const Term x(builder, node.input(0));
  const Shape axes = normalize_axes(node.ints("axes", range_of_axes(0, x.rank())), x.rank());
  const Term growth =
      Term(builder, node.input(1)).as(HXR_I64) - x.apply("shape").gathered(0, x.list(axes));
  const Term before = growth / 2;
  return {x.padded(pads_of_all_axes(builder, before.joined({growth - before}), axes, x.rank()),
                   x.number(0))};
}

}  // namespace

Ops pad_and_tile_ops() {
  return {
      {.name = "Pad", .since = 2, .attributes = "mode pads value", .lower = lower_pad},
      {.name = "Pad",
       .since = 11,
       .inputs = {2, 4},
       .attributes = "mode",
       .constant_inputs = input_mask(3),
       .lower = lower_pad},
      {.name = "Tile", .since = 6, .inputs = 2, .lower = lower_tile},
      {.name = "CenterCropPad",
       .since = 18,
       .inputs = 2,
       .attributes = "axes",
       .lower = lower_center_crop_pad},
  };
}

}  // namespace hexrun::onnx
