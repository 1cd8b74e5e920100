#include "operands.hpp"

namespace hexrun::onnx {

std::optional<Shape> given_axes(Node node, size_t index) {
  if (const Value axes = node.input(index)) {
    require(axes.dtype() == HXR_I64 || axes.dtype() == HXR_I32, "its axes are ", axes.type());
    return axes.load().to_vector<int64_t>();
  }
  return node.has("axes") ? std::optional(node.ints("axes", {})) : std::nullopt;
}

}  // namespace hexrun::onnx
