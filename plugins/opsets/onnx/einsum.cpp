// Einsum, which `base` lowers.
#include "operands.hpp"

namespace hexrun::onnx {
namespace {

Values lower_einsum(Node node, Builder builder) {
  return {builder.op("einsum", node.inputs(), {{"equation", node.string("equation")}})};
}

}  // namespace

Ops einsum_ops() {
  return {{.name = "Einsum",
           .since = 12,
           .inputs = {1, HXR_UNLIMITED},
           .attributes = "equation",
           .lower = lower_einsum}};
}

}  // namespace hexrun::onnx
