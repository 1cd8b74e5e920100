#include "operands.hpp"

#include <numeric>

namespace hexrun::onnx {

Value cast(Builder builder, Value value, hxr_dtype dtype) {
  return value.dtype() == dtype ? value : builder.op("cast", {value}, {{"to", dtype}});
}

Shape range_of_axes(int64_t begin, int64_t end) {
  Shape axes(std::max<int64_t>(end - begin, 0));
  std::iota(axes.begin(), axes.end(), begin);
  return axes;
}

Shape normalize_axes(Shape axes, int64_t rank) {
  for (int64_t& axis : axes) {
    axis = sdk::normalize_axis(axis, rank);
  }
  return axes;
}

std::optional<Shape> given_axes(Node node, size_t index) {
  if (const Value axes = node.input(index)) {
    require(axes.dtype() == HXR_I64 || axes.dtype() == HXR_I32, "its axes are ", axes.type());
    return axes.load().to_vector<int64_t>();
  }
  return node.has("axes") ? std::optional(node.ints("axes", {})) : std::nullopt;
}

Value slice(Builder builder, Value x, int64_t axis, int64_t start, int64_t end) {
  return builder.op("slice", {x, builder.ints({start}), builder.ints({end}), builder.ints({1})},
                    {{"axes", axis}});
}

}  // namespace hexrun::onnx
