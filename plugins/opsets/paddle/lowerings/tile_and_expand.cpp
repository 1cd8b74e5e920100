// Operators that repeat or broadcast a tensor: `tile`, `expand`, `broadcast_tensors` and
// `meshgrid`.
#include "lowerings/context.hpp"

namespace hexrun::paddle {
namespace {

/// The shorter of the tensor's shape and the list of counts is extended with leading 1s.
Value tiled(const LoweringContext& context, const Term& x, Value counts) {
  supported_if(counts.type().has_shape(),
               "a list of repeat counts whose length is unknown is not implemented");
  require(counts.type().size() <= HXR_MAX_RANK, "the repeat counts must not cover more than ",
          HXR_MAX_RANK, " axes, but are ", counts.type());
  const int64_t surplus = counts.type().size() - x.rank();
  return x.unsqueezed(range_of_axes(0, surplus))
      .with("tile", context.joined({x.list(Shape(std::max<int64_t>(-surplus, 0), 1)), counts}));
}

Value tile(LoweringContext& context) {
  return tiled(context, context.term("X"),
               context.int_list("repeat_times", {"RepeatTimes", "repeat_times_tensor"}));
}

/// The first forms of `expand` and `expand_as` repeat, and do not broadcast.
Value expand(LoweringContext& context) {
  const Term x = context.term("X");
  const Value counts = context.int_list("expand_times", {"ExpandTimes", "expand_times_tensor"});
  return tiled(context, x,
               counts.type().has_shape() ? counts : context.reshaped(counts, Shape{x.rank()}));
}

Value expand_as(LoweringContext& context) {
  const Term x = context.term("X");
  const Term target = context.term("target_tensor").apply("shape");
  return x.with("tile", target / x.apply("shape")).reshaped({target});
}

/// A -1 keeps the tensor's extent.
Value broadcast(const LoweringContext& context, Value target) {
  const Term extents = context.term(target);
  return context.term("X").with("expand",
                                extents.with("equal", -1).select(extents.number(1), extents));
}

Value expand_v2(LoweringContext& context) {
  return broadcast(context, context.int_list("shape", {"Shape", "expand_shapes_tensor"}));
}

Value expand_as_v2(LoweringContext& context) {
  const Value like = context.optional("Y") ? context.in("Y") : context.optional("target_tensor");
  return broadcast(context, like ? context.op("shape", {like}) : context.int_list("target_shape"));
}

Value broadcast_tensors(LoweringContext& context) {
  context.set("Out", broadcast_together(context, context.list("X")));
  return {};
}

Value meshgrid(LoweringContext& context) {
  Values grids = context.list("X");
  Values extents;
  for (Value& grid : grids) {
    const Term list = context.term(grid).flat();
    grid = context.aligned(list, std::ssize(extents), std::ssize(grids));
    extents.push_back(list.extent(0));
  }
  for (Value& grid : grids) {
    grid = context.op("expand", {grid, context.joined(extents)});
  }
  context.set("Out", grids);
  return {};
}

}  // namespace

Ops tile_and_expand_ops() {
  return {
      lowered_at_known_rank("tile", tile),   lowered("expand", expand),
      lowered("expand_as", expand_as),       lowered("expand_v2", expand_v2),
      lowered("expand_as_v2", expand_as_v2), lowered("broadcast_tensors", broadcast_tensors),
      lowered("meshgrid", meshgrid),
  };
}

}  // namespace hexrun::paddle
