// Operators that pick elements by indices or conditions, or that make indices.
#include <cmath>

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

Values lower_compress(Node node, Builder builder) {
  const Term x(builder, node.input(0));
  require(node.input(1).rank() == 1, "its condition must be a list");
  const Term kept = Term(builder, node.input(1)).apply("non_zero").apply("squeeze", {{"axes", 0}});
  if (node.has("axis")) {
    return {x.with("gather", kept, {{"axis", axis_of(node, 0)}})};
  }
  return {x.with("reshape", builder.ints({-1})).with("gather", kept, {{"axis", 0}})};
}

Values lower_range(Node node, Builder builder) {
  const hxr_dtype dtype = node.input(0).dtype();
  const auto wide = [&](size_t index) {
    return Term(builder, node.input(index)).as_scalar().as(is_float(dtype) ? HXR_F64 : HXR_I64);
  };
  const Term start = wide(0);
  const Term step = wide(2);
  require(step.scalar() != 0, "its delta is 0");
  const Term steps = ((wide(1) - start).as(HXR_F64) / step.as(HXR_F64)).apply("ceil");
  // With a fed delta of 0, or a NaN, this is an integer division by zero, which is an error.
  const Term count =
      steps.with("max", 0).as_count() / steps.apply("abs").with("less", INFINITY).as_count();
  return {(iota(builder, count).as(start.dtype()) * step + start).as(dtype)};
}

/// Before version 11, a negative index is out of range, and so sets nothing.
Values lower_one_hot(Node node, Builder builder) {
  const Term given = Term(builder, node.input(0)).as(HXR_I64);
  const Term depth = Term(builder, node.input(1)).as_count();
  const Term values = Term(builder, node.input(2)).with("reshape", builder.ints({2}));
  const int64_t axis = sdk::normalize_axis(node.integer("axis", -1), given.rank() + 1);
  const Term indices =
      node.version() < 11 ? given : given.with("less", 0).select(given + depth.as_scalar(), given);
  const Term classes = iota(builder, depth).unsqueezed(range_of_axes(1, given.rank() + 1 - axis));
  return {indices.unsqueezed({axis})
              .with("equal", classes)
              .select(values.sliced(0, 1, 2).as_scalar(), values.sliced(0, 0, 1).as_scalar())};
}

Values lower_trilu(Node node, Builder builder) {
  const Term x(builder, node.input(0));
  require(x.rank() >= 2, "it needs matrices, but gets ", x.type());
  const Term rows = iota(builder, x.extent(x.rank() - 2)).unsqueezed({1});
  const Term diagonals = iota(builder, x.extent(x.rank() - 1)) - rows;
  const Term limit = node.input(1) ? Term(builder, node.input(1)).as_scalar() : diagonals.number(0);
  const Term kept = node.flag("upper", true) ? limit.with("less_equal", diagonals)
                                             : diagonals.with("less_equal", limit);
  return {kept.select(x, x.number(0))};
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
  };
}

}  // namespace hexrun::onnx
