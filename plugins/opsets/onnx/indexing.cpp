// Operators that pick elements by indices or conditions, or that make indices: the Gathers,
// NonZero, Compress, Range, OneHot, Trilu, EyeLike, ReverseSequence and Unique.
#include <cmath>

#include "common/onnx_dtype.hpp"
#include "operands.hpp"

namespace hexrun::onnx {
namespace {

Op gather(const char* name, int32_t since, const char* target) {
  return {.name = name,
          .since = since,
          .inputs = 2,
          .attributes = "axis",
          .lower = [=](Node node, Builder builder) {
            return Values{builder.op(target, node.inputs(), {{"axis", axis_of(node, 0)}})};
          }};
}

Values lower_gather_nd(Node node, Builder builder) {
  return {builder.op("gather_nd", node.inputs(), {{"batch_axes", node.integer("batch_dims", 0)}})};
}

Values lower_non_zero(Node node, Builder builder) {
  return {builder.op("non_zero", node.inputs())};
}

/// A condition that is longer than the axis is truncated.
Values lower_compress(Node node, Builder builder) {
  const Term given(builder, node.input(0));
  require(node.input(1).rank() == 1, "the condition must have rank 1, but is ",
          node.input(1).type());
  const Term x = node.has("axis") ? given : given.flat();
  const int64_t axis = node.has("axis") ? axis_of(node, 0) : 0;
  const Term condition = Term(builder, node.input(1)).sliced(0, x.count(0), x.extent(axis));
  return {x.gathered(axis, condition.apply("non_zero").squeezed({0}))};
}

Values lower_range(Node node, Builder builder) {
  const hxr_dtype dtype = node.input(0).dtype();
  const auto wide = [&](size_t index) {
    return Term(builder, node.input(index)).as_scalar().as(is_float(dtype) ? HXR_F64 : HXR_I64);
  };
  const Term start = wide(0);
  const Term step = wide(2);
  require(step.scalar() != 0, "input 'delta' must not be 0");
  const Term steps = ((wide(1) - start).as(HXR_F64) / step.as(HXR_F64)).apply("ceil");
  // With a fed delta of 0, or a NaN, this is an integer division by zero, which is an error.
  const Term count =
      steps.with("max", 0).as_count() / steps.apply("abs").with("less", INFINITY).as_count();
  return {(count.apply("iota").as(start.dtype()) * step + start).as(dtype)};
}

/// Before version 11, a negative index is out of range, and so sets nothing.
Values lower_one_hot(Node node, Builder builder) {
  const Term given = Term(builder, node.input(0)).as(HXR_I64);
  const Term depth = Term(builder, node.input(1)).as_count();
  const Term values = Term(builder, node.input(2)).with("reshape", builder.ints({2}));
  const int64_t axis = sdk::normalize_axis(node.integer("axis", -1), given.rank() + 1);
  const Term indices =
      node.version() < 11 ? given : given.with("less", 0).select(given + depth.as_scalar(), given);
  const Term classes = depth.apply("iota").unsqueezed(range_of_axes(1, given.rank() + 1 - axis));
  return {indices.unsqueezed({axis})
              .with("equal", classes)
              .select(values.sliced(0, 1, 2).as_scalar(), values.sliced(0, 0, 1).as_scalar())};
}

Values lower_trilu(Node node, Builder builder) {
  const Value diagonal = node.input(1) ? node.input(1) : builder.ints({0});
  return {builder.op("triangle", {node.input(0), diagonal}, {{"upper", node.flag("upper", true)}})};
}

Values lower_eye_like(Node node, Builder builder) {
  const Term x(builder, node.input(0));
  require(x.rank() == 2, "the operator needs a matrix, but the input is ", x.type());
  const Term diagonals = x.positions(1) - x.positions(0).unsqueezed({1});
  return {diagonals.with("equal", x.count(node.integer("k", 0)))
              .as(node.has("dtype") ? from_onnx_dtype(node.integer("dtype")) : x.dtype())};
}

Values lower_reverse_sequence(Node node, Builder builder) {
  const Term x(builder, node.input(0));
  const int64_t time = node.integer("time_axis", 0);
  require(x.rank() >= 2 && (time == 0 || time == 1) && node.integer("batch_axis", 1) == 1 - time,
          "attributes 'time_axis' and 'batch_axis' must be 0 and 1, in either order, of an input "
          "of rank 2 or more, but are ",
          time, " and ", node.integer("batch_axis", 1), " of ", x.type());
  const Term steps = x.positions(time).unsqueezed(range_of_axes(1, x.rank() - time));
  const Term lengths =
      Term(builder, node.input(1)).flat().unsqueezed(range_of_axes(1, x.rank() - 1 + time));
  const Term sources = steps.with("less", lengths).select(lengths - steps - 1, steps);
  return {x.with("gather_elements", sources.with("expand", x.apply("shape")), {{"axis", time}})};
}

Values lower_unique(Node node, Builder builder) {
  const Term given(builder, node.input(0));
  const Term x = node.has("axis") ? given : given.flat();
  const int64_t axis = node.has("axis") ? axis_of(node, 0) : 0;
  Shape order = range_of_axes(0, x.rank());
  std::rotate(order.begin(), order.begin() + axis, order.begin() + axis + 1);
  const Values found =
      builder.node({"unique", {x.transposed(order)}, {{"sorted", node.flag("sorted", true)}}, 3});
  return {x.gathered(axis, found[0]), found[0], found[1], found[2]};
}

}  // namespace

Ops indexing_ops() {
  return {
      gather("Gather", 1, "gather"),
      gather("GatherElements", 11, "gather_elements"),
      {.name = "GatherND",
       .since = 11,
       .inputs = 2,
       .attributes = "batch_dims",
       .lower = lower_gather_nd},
      {.name = "NonZero", .since = 9, .lower = lower_non_zero},
      {.name = "Compress", .since = 9, .inputs = 2, .attributes = "axis", .lower = lower_compress},
      {.name = "Range", .since = 11, .inputs = 3, .attributes = "stash_type", .lower = lower_range},
      {.name = "OneHot", .since = 9, .inputs = 3, .attributes = "axis", .lower = lower_one_hot},
      {.name = "Trilu", .since = 14, .inputs = {1, 2}, .attributes = "upper", .lower = lower_trilu},
      {.name = "EyeLike", .since = 9, .attributes = "dtype k", .lower = lower_eye_like},
      {.name = "ReverseSequence",
       .since = 10,
       .inputs = 2,
       .attributes = "batch_axis time_axis",
       .lower = lower_reverse_sequence},
      {.name = "Unique",
       .since = 11,
       .outputs = {1, 4},
       .attributes = "axis sorted",
       .lower = lower_unique},
  };
}

}  // namespace hexrun::onnx
