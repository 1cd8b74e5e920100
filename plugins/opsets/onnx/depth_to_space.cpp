// DepthToSpace and SpaceToDepth.
#include "operands.hpp"

namespace hexrun::onnx {
namespace {

/// An image whose pixels are square blocks, which are moved to or from its channels.
struct Blocks {
  Blocks(Node node, Builder builder)
      : x(builder, node.input(0)),
        side(node.integer("blocksize")),
        depth_first(node.string("mode", "DCR") == "DCR") {
    require(x.rank() == 4, "the input must be [batch, channels, height, width], but is ", x.type());
    require(side > 0, "attribute 'blocksize' must be positive, but is ", side);
    require(depth_first || node.string("mode") == "CRD",
            "attribute 'mode' must be DCR or CRD, but is '", node.string("mode", "DCR"), "'");
  }

  Term x;
  int64_t side;
  bool depth_first;  ///< Neighbouring channels belong to one pixel of a block.
};

Values lower_depth_to_space(Node node, Builder builder) {
  const Blocks blocks(node, builder);
  return {blocks.x.apply("depth_to_space",
                         {{"side", blocks.side}, {"depth_first", blocks.depth_first}})};
}

Values lower_space_to_depth(Node node, Builder builder) {
  const Blocks blocks(node, builder);
  return {base::space_to_depth(blocks.x, blocks.side, blocks.depth_first)};
}

}  // namespace

Ops depth_to_space_ops() {
  return {
      {.name = "DepthToSpace", .attributes = "blocksize mode", .lower = lower_depth_to_space},
      {.name = "SpaceToDepth", .attributes = "blocksize mode", .lower = lower_space_to_depth},
  };
}

}  // namespace hexrun::onnx
