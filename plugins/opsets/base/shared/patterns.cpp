// Regular rearrangements that several frontends have. No backend sees them.
#include "checks.hpp"

namespace hexrun::base {
namespace {

/// Repeating is padding that wraps around.
Values lower_tile(Node node, Builder builder) {
  const Term x(builder, node.input(0));
  const Term repeats(builder, node.input(1));
  require(repeats.rank() == 1 && may_equal(repeats.type().size(), x.rank()),
          "the repeats must have a count for each axis of ", x.type(), ", but are ", repeats.type());
  // In doubles, a product that is too large cannot wrap around.
  const Term after = (x.apply("shape").as(HXR_F64) * (repeats.as(HXR_F64) - 1)).as(HXR_I64);
  return {x.padded(x.list(Shape(x.rank())).joined({after}), x.number(0), "wrap")};
}

Values lower_flip(Node node, Builder builder) {
  const auto each = [&](int64_t value) {
    return builder.ints(Shape(node.ints("axes").size(), value));
  };
  return {builder.op("slice", {node.input(0), each(-1), each(INT64_MIN + 1), each(-1)},
                     {{"axes", node.ints("axes")}})};
}

/// Keeps the diagonal that the second input names, and all above or all below it.
Values lower_triangle(Node node, Builder builder) {
  const Term x(builder, node.input(0));
  require(x.rank() >= 2, "the input must have rank 2 or more, but is ", x.type());
  const Term diagonals = x.positions(x.rank() - 1) - x.positions(x.rank() - 2).unsqueezed({1});
  const Term limit = Term(builder, node.input(1)).as_scalar();
  const Term kept = node.flag("upper") ? limit.with("less_equal", diagonals)
                                       : diagonals.with("less_equal", limit);
  return {kept.select(x, x.number(0))};
}

/// With `depth_first`, neighbouring channels belong to one pixel of a block.
Values lower_depth_to_space(Node node, Builder builder) {
  const Term x(builder, node.input(0));
  require(x.rank() == 4, "the input must be [batch, channels, height, width], but is ", x.type());
  require(node.integer("side") > 0, "the block size must be positive, but is ", node.integer("side"));
  const Term side = x.count(node.integer("side"));
  const Term channels = x.extent(1) / side / side;
  const Term spread = node.flag("depth_first")
                          ? x.reshaped({x.extent(0), side, side, channels, x.extents(2, 4)})
                                .transposed({0, 3, 4, 1, 5, 2})
                          : x.reshaped({x.extent(0), channels, side, side, x.extents(2, 4)})
                                .transposed({0, 1, 4, 2, 5, 3});
  return {spread.reshaped({x.extent(0), channels, x.extents(2, 4) * side})};
}

/// The index table of im2col. For an image of the given size, it holds the flat index that each tap
/// of each window reads: [taps, windows along each axis...].
Values lower_window_cells(Node node, Builder builder) {
  const Term extents(builder, node.input(0));
  const Dims window = node.ints("window");
  const Dims strides = node.ints("strides");
  const Dims dilations = node.ints("dilations");
  const int64_t rank = std::ssize(window);
  for (const Dims list : {window, strides, dilations}) {
    require(rank > 0 && std::ssize(list) == rank && std::ranges::min(list) > 0 &&
                std::ranges::max(list) <= INT32_MAX,
            "the window, strides and dilations must be lists of one length, with entries from 1 to ", INT32_MAX, ", but are ", window, ", ", strides, " and ", dilations);
  }
  Term taps = extents.list({0});
  Term starts = extents.number(0);
  for (int64_t axis = 0; axis < rank; ++axis) {
    const Term extent = extents.sliced(0, axis, axis + 1);
    const Term stride = extents.count(strides[axis]);
    const Term room = extent - extents.count((window[axis] - 1) * dilations[axis] + 1);
    const Term steps = extents.count(window[axis]).apply("iota") * extents.count(dilations[axis]);
    taps = (taps.unsqueezed({1}) * extent + steps).flat();
    starts = starts.unsqueezed({axis}) * extent + ((room + stride) / stride).apply("iota") * stride;
  }
  return {taps.unsqueezed(range_of_axes(1, rank + 1)) + starts};
}

/// A pooling's pads, with more at the ends where its first window would hang over by less than a
/// stride. It then has the windows of `keep_partial`, which `arg_max_pool` does not take.
Values lower_covering_pads(Node node, Builder builder) {
  const Term x(builder, node.input(0));
  const Term pads(builder, node.input(1));
  const int64_t rank = x.rank() - 2;
  const auto list = [&](const char* name) { return x.list(node.ints(name, {})); };
  const Term before = pads.sliced(0, 0, rank);
  const Term after = pads.sliced(0, rank, INT64_MAX);
  const Term span = (list("window") - 1) * list("dilations") + 1;
  const Term lacking = (span - before - x.extents(2, x.rank()) - after).with("max", 0);
  return {before.joined({lacking.with("less", list("strides")).select(after + lacking, after)})};
}

}  // namespace

Ops pattern_ops() {
  return {
      {.name = "tile", .inputs = 2, .lower = lower_tile},
      {.name = "flip", .attributes = "axes", .lower = lower_flip},
      {.name = "triangle", .inputs = 2, .attributes = "upper", .lower = lower_triangle},
      {.name = "depth_to_space", .attributes = "side depth_first", .lower = lower_depth_to_space},
      {.name = "covering_pads",
       .inputs = 2,
       .attributes = "window strides dilations",
       .lower = lower_covering_pads},
      {.name = "window_cells",
       .attributes = "window strides dilations",
       .lower = lower_window_cells},
  };
}

}  // namespace hexrun::base
