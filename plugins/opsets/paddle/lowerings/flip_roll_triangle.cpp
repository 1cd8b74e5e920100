// `flip`, `roll` and `tril_triu`.
#include "lowerings/context.hpp"

namespace hexrun::paddle {
namespace {

Value flip(LoweringContext& context) {
  const Term x = context.term("X");
  return x.apply("flip", {{"axes", normalize_axes(context.fixed_ints("axis"), x.rank())}});
}

/// With no axes, it rolls the elements as one list.
Value roll(LoweringContext& context) {
  const Term x = context.term("X");
  const Shape axes = normalize_axes(context.ints("axis"), x.rank());
  const Term shifts = context.term(context.int_list("shifts", {"ShiftsTensor"}));
  Term rolled = axes.empty() ? x.flat() : x;
  for (int64_t i = 0; i < std::max<int64_t>(std::ssize(axes), 1); ++i) {
    const int64_t axis = axes.empty() ? 0 : axes[i];
    const Term sources = rolled.positions(axis) - shifts.gathered(0, shifts.count(i));
    rolled = rolled.gathered(axis, sources.with("mod", rolled.extent(axis)));
  }
  return rolled.reshaped({x.apply("shape")});
}

Value triangle(LoweringContext& context) {
  return context.op("triangle",
                    {context.in("X"), context.builder.ints({context.integer("diagonal", 0)})},
                    {{"upper", !context.flag("lower")}});
}

}  // namespace

Ops flip_roll_triangle_ops() {
  return {
      lowered("flip", flip),
      lowered("reverse", flip),
      lowered("roll", roll),
      lowered("tril_triu", triangle),
  };
}

}  // namespace hexrun::paddle
