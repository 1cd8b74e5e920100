// Operators that extend or shuffle a tensor in a regular pattern.
#include "operands.hpp"

namespace hexrun::onnx {
namespace {

/// Pads for every axis, from those for some. The others take a 0 that is put after the list.
Term pads_of_all_axes(Builder builder, const Term& pads, const Shape& axes, int64_t rank) {
  const int64_t count = std::ssize(axes);
  require(pads.rank() == 1 && (pads.type().size() == 2 * count || !pads.type().has_shape()),
          "it needs two pads for each of the axes ", axes, ", but gets ", pads.type());
  Shape places(2 * rank, 2 * count);
  for (int64_t i = 0; i < count; ++i) {
    require(places[axes[i]] == 2 * count, "its axes ", axes, " hold one twice");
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

/// Division rounds toward zero, so the end takes the odd cell both of a crop and of a pad.
Values lower_center_crop_pad(Node node, Builder builder) {
  const Term x(builder, node.input(0));
  const Shape axes = normalize_axes(node.ints("axes", range_of_axes(0, x.rank())), x.rank());
  const Term growth =
      Term(builder, node.input(1)).as(HXR_I64) - x.apply("shape").gathered(0, x.list(axes));
  const Term before = growth / 2;
  return {x.padded(pads_of_all_axes(builder, before.joined({growth - before}), axes, x.rank()),
                   x.number(0))};
}

/// A loop stacks its results along the first axis, and in its own order.
Values lower_scan_output(Node node, Builder builder) {
  const Term x(builder, node.input(0));
  const int64_t axis = axis_of(node, 0);
  Shape order = range_of_axes(0, x.rank());
  std::rotate(order.begin(), order.begin() + 1, order.begin() + axis + 1);
  return {(node.flag("reverse") ? x.apply("flip", {{"axes", 0}}) : x).transposed(order)};
}

/// An image whose pixels are square blocks, which are moved to or from its channels.
struct Blocks {
  Blocks(Node node, Builder builder)
      : x(builder, node.input(0)),
        side(builder, builder.ints({node.integer("blocksize")})),
        depth_first(node.string("mode", "DCR") == "DCR") {
    require(x.rank() == 4, "it needs images, but gets ", x.type());
    require(node.integer("blocksize") > 0, "its blocksize must be positive");
    require(depth_first || node.string("mode") == "CRD", "its mode must be DCR or CRD");
  }

  Term x;
  Term side;
  bool depth_first;  ///< Neighbouring channels belong to one pixel of a block.
};

Values lower_depth_to_space(Node node, Builder builder) {
  const Blocks blocks(node, builder);
  return {blocks.x.apply("depth_to_space", {{"side", node.integer("blocksize")},
                                            {"depth_first", blocks.depth_first}})};
}

Values lower_space_to_depth(Node node, Builder builder) {
  const auto [x, side, depth_first] = Blocks(node, builder);
  const Term rows = x.extent(2) / side;
  const Term columns = x.extent(3) / side;
  return {x.reshaped({x.extents(0, 2), rows, side, columns, side})
              .transposed(depth_first ? Shape{0, 3, 5, 1, 2, 4} : Shape{0, 1, 3, 5, 2, 4})
              .reshaped({x.extent(0), x.extent(1) * side * side, rows, columns})};
}

}  // namespace

Ops pattern_ops() {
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
      {.name = "scan_output", .attributes = "axis reverse", .lower = lower_scan_output},
      {.name = "DepthToSpace", .attributes = "blocksize mode", .lower = lower_depth_to_space},
      {.name = "SpaceToDepth", .attributes = "blocksize mode", .lower = lower_space_to_depth},
  };
}

}  // namespace hexrun::onnx
