// `tile`, `flip`, and `triangle`, which is tril and triu.
#include "checks.hpp"

namespace hexrun::base {
namespace {

/// Tiling is the same as padding in the mode `wrap`.
Values lower_tile(Node node, Builder builder) {
  const Term x(builder, node.input(0));
  const Term repeats(builder, node.input(1));
  require(repeats.rank() == 1 && may_equal(repeats.type().size(), x.rank()),
          "the repeats must have a count for each axis of ", x.type(), ", but are ",
          repeats.type());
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

}  // namespace

Ops tile_flip_triangle_ops() {
  return {
      {.name = "tile", .inputs = 2, .lower = lower_tile},
      {.name = "flip", .attributes = "axes", .lower = lower_flip},
      {.name = "triangle", .inputs = 2, .attributes = "upper", .lower = lower_triangle},
  };
}

}  // namespace hexrun::base
