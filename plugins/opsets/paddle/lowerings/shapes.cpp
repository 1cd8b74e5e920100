// `reshape`, `transpose`, `squeeze`, `flatten`, `concat`, `stack`, `split` and their like.
#include "lowerings/context.hpp"

namespace hexrun::paddle {
namespace {

Value reshape(LoweringContext& context) {
  return context.op("reshape",
                    {context.in("X"), context.int_list("shape", {"ShapeTensor", "Shape"})},
                    {{"zero_if_empty", true}});
}

Value transpose(LoweringContext& context) {
  const Value x = context.in("X");
  return context.transposed(x, normalize_axes(context.ints("axis"), x.rank()));
}

/// Paddle keeps a listed axis whose extent is not 1.
Value squeeze(LoweringContext& context) {
  const Value x = context.in("X");
  const Shape listed = context.fixed_ints("axes");
  if (listed.empty() || x.rank() == 0) {
    return context.op("squeeze", {x});
  }
  Shape axes;
  for (const int64_t given : listed) {
    const int64_t axis = sdk::normalize_axis(given, x.rank());
    if (std::ranges::count(axes, axis) == 0) {
      axes.push_back(axis);
    }
  }
  return context.op("squeeze", {x}, {{"axes", axes}, {"only_ones", true}});
}

/// Each axis counts in the tensor that the one before it made.
Value unsqueeze(LoweringContext& context) {
  Value x = context.in("X");
  for (const int64_t axis : context.fixed_ints("axes", {"AxesTensorList", "AxesTensor"})) {
    x = context.op("unsqueeze", {x}, {{"axes", sdk::normalize_axis(axis, x.rank() + 1)}});
  }
  return x;
}

Value flatten_range(LoweringContext& context) {
  const Value x = context.in("X");
  if (x.rank() == 0) {
    return context.reshaped(x, Shape{1});
  }
  const int64_t first = sdk::normalize_axis(context.integer("start_axis", 1), x.rank());
  const int64_t last = sdk::normalize_axis(context.integer("stop_axis", 1), x.rank());
  require(first <= last,
          "attribute 'start_axis' must not come after 'stop_axis', but they are axes ", first,
          " and ", last);
  Value merged = context.extents(x, first, first + 1);
  for (int64_t axis = first + 1; axis <= last; ++axis) {
    merged = context.op("mul", {merged, context.extents(x, axis, axis + 1)});
  }
  return context.reshaped(x, context.joined({context.extents(x, 0, first), merged,
                                             context.extents(x, last + 1, x.rank())}));
}

/// Models from before Paddle had rank 0 join scalars as lists of one.
Value concat(LoweringContext& context) {
  context.in("X");
  Values parts = context.list("X");
  for (Value& part : parts) {
    part = part.rank() == 0 ? context.reshaped(part, Shape{1}) : part;
  }
  return context.joined(
      parts, sdk::normalize_axis(context.fixed_int("axis", {"AxisTensor"}, 0), parts[0].rank()));
}

Value stack(LoweringContext& context) {
  const int64_t axis = sdk::normalize_axis(context.integer("axis", 0), context.in("X").rank() + 1);
  Values parts = context.list("X");
  for (Value& part : parts) {
    part = context.op("unsqueeze", {part}, {{"axes", axis}});
  }
  return context.joined(parts, axis);
}

Value split(LoweringContext& context) {
  const Value x = context.in("X");
  const int64_t axis = sdk::normalize_axis(context.fixed_int("axis", {"AxisTensor"}, 0), x.rank());
  const size_t parts = context.output_places("Out").size();
  const Value extent = context.extents(x, axis, axis + 1);
  Value sizes = context.int_list("sections", {"SectionsTensorList"});
  if (sizes.type().size() == 0) {
    const auto count = static_cast<int64_t>(parts);
    sizes = context.op("expand", {context.with("div", extent, static_cast<double>(count)),
                                  context.builder.ints({count})});
  } else {
    // One section may be -1, for what is left.
    const Value taken = context.op("reduce_sum", {context.with("max", sizes, 0)}, {{"axes", 0}});
    const bool is_closed =
        sizes.is_constant() && std::ranges::min(sizes.load().to_vector<int64_t>()) >= 0;
    sizes = is_closed ? sizes
                      : context.op("where", {context.with("equal", sizes, -1),
                                             context.op("sub", {extent, taken}), sizes});
  }
  context.set("Out", context.builder.node({"split", {x, sizes}, {{"axis", axis}}, parts}));
  return {};
}

Value flatten(LoweringContext& context) {
  return context.op("flatten", {context.in("X")}, {{"axis", context.integer("axis", 1)}});
}

/// Its outputs are in one of two slots.
Value unstack(LoweringContext& context) {
  const Term x = context.term("X");
  const int64_t axis = sdk::normalize_axis(context.integer("axis", 0), x.rank());
  const std::string_view slot = context.output_places("Y").empty() ? "Out" : "Y";
  const size_t count = context.output_places(slot).size();
  Values parts =
      context.builder.node({"split", {x, x.list(Shape(count, 1))}, {{"axis", axis}}, count});
  std::ranges::for_each(parts, [&](Value& part) { part = context.term(part).squeezed({axis}); });
  context.set(slot, parts);
  return {};
}

}  // namespace

Ops shape_ops() {
  return {
      lowered("reshape", reshape),     lowered("reshape2", reshape),
      lowered("transpose", transpose), lowered("transpose2", transpose),
      lowered("squeeze", squeeze),     lowered("squeeze2", squeeze),
      lowered("unsqueeze", unsqueeze), lowered("unsqueeze2", unsqueeze),
      lowered("concat", concat),       lowered("stack", stack, "Y"),
      lowered("split", split),         lowered("flatten_contiguous_range", flatten_range),
      lowered("flatten", flatten),     lowered("flatten2", flatten),
      lowered("unbind", unstack),      lowered("unstack", unstack),
  };
}

}  // namespace hexrun::paddle
