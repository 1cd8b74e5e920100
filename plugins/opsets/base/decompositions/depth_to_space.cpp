// `depth_to_space`, which is also called pixel shuffle.
#include "checks.hpp"

namespace hexrun::base {
namespace {

/// With `depth_first`, neighbouring channels belong to one pixel of a block.
Values lower_depth_to_space(Node node, Builder builder) {
  const Term x(builder, node.input(0));
  require(x.rank() == 4, "the input must be [batch, channels, height, width], but is ", x.type());
  require(node.integer("side") > 0, "the block size must be positive, but is ",
          node.integer("side"));
  const Term side = x.count(node.integer("side"));
  const Term channels = x.extent(1) / side / side;
  const Term spread = node.flag("depth_first")
                          ? x.reshaped({x.extent(0), side, side, channels, x.extents(2, 4)})
                                .transposed({0, 3, 4, 1, 5, 2})
                          : x.reshaped({x.extent(0), channels, side, side, x.extents(2, 4)})
                                .transposed({0, 1, 4, 2, 5, 3});
  return {spread.reshaped({x.extent(0), channels, x.extents(2, 4) * side})};
}

}  // namespace

Ops depth_to_space_ops() {
  return {
      {.name = "depth_to_space", .attributes = "side depth_first", .lower = lower_depth_to_space},
  };
}

}  // namespace hexrun::base
