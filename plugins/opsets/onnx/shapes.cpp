// Constant, Identity, and the operators on shapes and layouts: Shape, Reshape, Squeeze, Transpose,
// Concat, Split, Slice, Expand and their like.
#include "operands.hpp"

namespace hexrun::onnx {
namespace {

/// The operator's row lets the input be left out, so that it may be an empty optional.
Values lower_identity(Node node, Builder /*builder*/) {
  require(static_cast<bool>(node.input(0)), "the operator needs one input, but has none");
  return node.inputs();
}

Values lower_constant(Node node, Builder builder) {
  require(node.attributes().size() == 1, "the node must have exactly one value attribute, but has ",
          node.attributes().size());
  if (node.has("value_int")) {
    const int64_t value = node.integer("value_int");
    return {builder.constant({HXR_I64, {}, &value})};
  }
  if (node.has("value_ints")) {
    return {builder.ints(node.ints("value_ints", {}))};
  }
  if (node.has("value_float")) {
    return {builder.scalar(node.real("value_float"), HXR_F32)};
  }
  if (node.has("value_floats")) {
    const auto values = node.floats("value_floats");
    return {builder.list(std::vector<float>(values.begin(), values.end()))};
  }
  return {builder.constant(node.tensor("value"))};
}

Values lower_constant_of_shape(Node node, Builder builder) {
  const Value fill =
      node.has("value") ? builder.constant(node.tensor("value")) : builder.scalar(0, HXR_F32);
  return {builder.op("expand", {builder.op("reshape", {fill, builder.ints({})}), node.input(0)})};
}

Values lower_shape(Node node, Builder builder) {
  const Value shape = builder.op("shape", node.inputs());
  if (!node.has("start") && !node.has("end")) {
    return {shape};
  }
  return {slice(builder, shape, 0, node.integer("start", 0), node.integer("end", INT64_MAX))};
}

Values lower_reshape(Node node, Builder builder) {
  return {builder.op("reshape", node.inputs(), {{"allow_zero", node.flag("allowzero")}})};
}

Values lower_flatten(Node node, Builder builder) {
  const int64_t rank = node.input(0).rank();
  const int64_t axis = node.integer("axis", 1) == rank ? rank : axis_of(node, 1);
  return {builder.op("flatten", node.inputs(), {{"axis", axis}})};
}

/// An empty list of axes is as good as none, as in ONNX Runtime.
Values lower_squeeze(Node node, Builder builder) {
  const Term x(builder, node.input(0));
  const Shape axes = distinct_axes(given_axes(node, 1).value_or(Shape()), x.rank());
  return {axes.empty() ? x.apply("squeeze") : x.squeezed(axes)};
}

Values lower_unsqueeze(Node node, Builder builder) {
  const Value x = node.input(0);
  const std::optional<Shape> axes = given_axes(node, 1);
  if (!axes) {
    fail(HXR_ERROR_INVALID, "attribute 'axes' is missing");
  }
  return {builder.op("unsqueeze", {x},
                     {{"axes", normalize_axes(*axes, x.rank() + std::ssize(*axes))}})};
}

Values lower_transpose(Node node, Builder builder) {
  Shape reversed = range_of_axes(0, node.input(0).rank());
  std::ranges::reverse(reversed);
  return {builder.op("transpose", node.inputs(), {{"axes", node.ints("perm", reversed)}})};
}

/// PyTorch concatenates an empty tensor of rank 1 with tensors of any rank, so such parts are
/// dropped.
Values lower_concat(Node node, Builder builder) {
  Values parts = node.inputs();
  const int64_t rank = std::ranges::max(parts, {}, &Value::rank).rank();
  std::erase_if(parts,
                [&](Value part) { return rank > 1 && part.rank() == 1 && part.shape()[0] == 0; });
  return {builder.op("concat", parts, {{"axis", sdk::normalize_axis(node.integer("axis"), rank)}})};
}

Values lower_split(Node node, Builder builder) {
  const auto parts = static_cast<int64_t>(node.num_outputs());
  require(node.integer("num_outputs", parts) == parts,
          "attribute 'num_outputs' must equal the node's ", parts, " outputs, but is ",
          node.integer("num_outputs", parts));
  Value sizes = node.has("split") ? builder.ints(node.ints("split", {})) : node.input(1);
  sizes = sizes && sizes.type().size() == 0 ? Value() : sizes;
  if (!sizes && node.version() < 18) {  // The parts must be equal.
    sizes =
        Term(builder, node.input(0)).extent(axis_of(node, 0)) / builder.ints(Shape(parts, parts));
  }
  return builder.node(
      {"split", {node.input(0), sizes}, {{"axis", axis_of(node, 0)}}, node.num_outputs()});
}

Values lower_slice(Node node, Builder builder) {
  const auto bounds = [&](size_t index, std::string_view attribute) {
    if (node.input(index)) {
      require(!is_float(node.input(index).dtype()), "input '", attribute,
              "' must hold integers, but is ", node.input(index).type());
      return cast(builder, node.input(index), HXR_I64);
    }
    return builder.ints({node.ints(attribute).begin(), node.ints(attribute).end()});
  };
  const Value x = node.input(0);
  const Value starts = bounds(1, "starts");
  std::optional<Shape> axes = given_axes(node, 3);
  if (!axes) {
    require(starts.type().size() <= x.rank(), "input 'starts' may have an entry for each axis of ",
            x.type(), ", but is ", starts.type());
    axes = range_of_axes(0, starts.type().size());
  }
  const Value steps = node.input(4) ? bounds(4, "steps") : builder.ints(Shape(axes->size(), 1));
  return {builder.op("slice", {x, starts, bounds(2, "ends"), steps},
                     {{"axes", normalize_axes(*axes, x.rank())}})};
}

/// With no axes, the length of `starts` says how many axes are sliced, so the lowering waits until
/// it is known.
bool hides_axes(Node node, size_t input) {
  return input == 1 && !node.input(3) && !node.input(1).type().has_shape();
}

Op slice_by_inputs(const char* name, int32_t since, uint32_t most_inputs) {
  return {.name = name,
          .since = since,
          .inputs = {3, most_inputs},
          .constant_inputs = input_mask(3),
          .lower = lower_slice,
          .needs_constant = hides_axes};
}

Values lower_size(Node node, Builder builder) {
  return {Term(builder, node.input(0)).apply("shape").reduced("reduce_prod", Shape{0}, false)};
}

Values lower_expand(Node node, Builder builder) { return {builder.op("expand", node.inputs())}; }

}  // namespace

Ops shape_ops() {
  const uint64_t second = input_mask(1);
  const sdk::Arity some{1, HXR_UNLIMITED};
  return {
      {.name = "Identity", .inputs = {0, 1}, .lower = lower_identity},
      {.name = "Constant",
       .inputs = 0,
       .attributes = "value value_int value_ints value_float value_floats",
       .lower = lower_constant},
      {.name = "ConstantOfShape",
       .since = 9,
       .attributes = "value",
       .lower = lower_constant_of_shape},
      {.name = "Shape", .attributes = "start end", .lower = lower_shape},
      {.name = "Reshape",
       .since = 5,
       .inputs = 2,
       .attributes = "allowzero",
       .lower = lower_reshape},
      {.name = "Flatten", .attributes = "axis", .lower = lower_flatten},
      {.name = "Squeeze", .attributes = "axes", .lower = lower_squeeze},
      {.name = "Squeeze",
       .since = 13,
       .inputs = {1, 2},
       .constant_inputs = second,
       .lower = lower_squeeze},
      {.name = "Unsqueeze", .attributes = "axes", .lower = lower_unsqueeze},
      {.name = "Unsqueeze",
       .since = 13,
       .inputs = 2,
       .constant_inputs = second,
       .lower = lower_unsqueeze},
      {.name = "Transpose", .attributes = "perm", .lower = lower_transpose},
      {.name = "Expand", .since = 8, .inputs = 2, .lower = lower_expand},
      {.name = "Concat", .since = 4, .inputs = some, .attributes = "axis", .lower = lower_concat},
      {.name = "Split",
       .since = 2,
       .outputs = some,
       .attributes = "axis split",
       .lower = lower_split},
      {.name = "Split",
       .since = 13,
       .inputs = {1, 2},
       .outputs = some,
       .attributes = "axis num_outputs",
       .lower = lower_split},
      {.name = "Slice", .attributes = "starts ends axes", .lower = lower_slice},
      slice_by_inputs("Slice", 10, 5),
      slice_by_inputs("DynamicSlice", 1, 4),
      {.name = "Size", .lower = lower_size},
  };
}

}  // namespace hexrun::onnx
