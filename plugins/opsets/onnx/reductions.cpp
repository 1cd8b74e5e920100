// Reductions, and the operators that are built on them.
#include "operands.hpp"

namespace hexrun::onnx {
namespace {

/// The two rows of a reduction, whose axes became an input in the version `axes_as_input`.
void add_reduction(Ops& ops, const char* name, int32_t axes_as_input, const char* target) {
  const auto lower = [=](Node node, Builder builder) {
    const Value x = node.input(0);
    Shape axes = given_axes(node, 1).value_or(Shape());
    if (axes.empty() && !node.flag("noop_with_empty_axes")) {
      axes = range_of_axes(0, x.rank());
    }
    return Values{builder.op(
        target, {x},
        {{"axes", normalize_axes(axes, x.rank())}, {"keep_dims", node.flag("keepdims", true)}})};
  };
  ops.push_back({.name = name, .attributes = "axes keepdims", .lower = lower});
  ops.push_back({.name = name,
                 .since = axes_as_input,
                 .inputs = {1, 2},
                 .attributes = "keepdims noop_with_empty_axes",
                 .constant_inputs = input_mask(1),
                 .lower = lower});
}

Op global_pool(const char* name, const char* target) {
  return {.name = name, .lower = [=](Node node, Builder builder) {
            const Shape axes = range_of_axes(2, node.input(0).rank());
            return Values{builder.op(target, node.inputs(), {{"axes", axes}, {"keep_dims", true}})};
          }};
}

Values lower_softmax(Node node, Builder builder) {
  const int64_t axis = sdk::normalize_axis(node.integer("axis", -1), node.input(0).rank());
  return {builder.op("softmax", node.inputs(), {{"axis", axis}})};
}

/// Before version 13, it works on all the axes from `axis` on, as one.
Values lower_flat_softmax(Node node, Builder builder) {
  const Value x = node.input(0);
  const int64_t axis = sdk::normalize_axis(node.integer("axis", 1), x.rank());
  if (axis == x.rank() - 1) {
    return {builder.op("softmax", {x}, {{"axis", axis}})};
  }
  const Value rows =
      builder.op("softmax", {builder.op("flatten", {x}, {{"axis", axis}})}, {{"axis", 1}});
  return {builder.op("reshape", {rows, builder.op("shape", {x})}, {{"allow_zero", true}})};
}

}  // namespace

Ops reduction_ops() {
  Ops ops{
      global_pool("GlobalAveragePool", "reduce_mean"),
      global_pool("GlobalMaxPool", "reduce_max"),
      {.name = "Softmax", .attributes = "axis", .lower = lower_flat_softmax},
      {.name = "Softmax", .since = 13, .attributes = "axis", .lower = lower_softmax},
  };
  add_reduction(ops, "ReduceSum", 13, "reduce_sum");
  add_reduction(ops, "ReduceMean", 18, "reduce_mean");
  add_reduction(ops, "ReduceMax", 18, "reduce_max");
  add_reduction(ops, "ReduceMin", 18, "reduce_min");
  return ops;
}

}  // namespace hexrun::onnx
