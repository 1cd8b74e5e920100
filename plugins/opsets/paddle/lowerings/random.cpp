// Operators that draw random numbers.
#include "common/paddle_conventions.hpp"
#include "lowerings/context.hpp"

namespace hexrun::paddle {
namespace {

/// In f32, from `base`'s operator `source`. A seed of 0 is none, and with any other Paddle draws
/// the same numbers each time.
Term draw(const LoweringContext& context, const char* source, Value shape) {
  const int64_t seed = context.integer("seed", 0);
  return seed != 0 ? context.term(shape).apply(source, {{"seed", seed}, {"repeats", true}})
                   : context.term(shape).apply(source);
}

Term between_bounds(const LoweringContext& context, Value shape, double usual_min) {
  const Term unit = draw(context, "random", shape);
  const Term low = context.term(context.scalar_like(unit, "min", "min", usual_min));
  return unit * (context.term(context.scalar_like(unit, "max", "max", 1)) - low) + low;
}

Value shape_of(const LoweringContext& context) {
  return context.int_list("shape", {"ShapeTensor", "ShapeTensorList"});
}

Value uniform(LoweringContext& context) {
  supported_if(context.integer("diag_num", 0) == 0,
               "attribute 'diag_num' is implemented only for 0, but is ",
               context.integer("diag_num", 0));
  return between_bounds(context, shape_of(context), -1)
      .as(from_paddle_dtype(context.integer("dtype", 5)));
}

Value gaussian(LoweringContext& context) {
  return (draw(context, "random_normal", shape_of(context)) * context.real("std", 1) +
          context.real("mean", 0))
      .as(from_paddle_dtype(context.integer("dtype", 5)));
}

/// A class is the count of the running sums that a draw has passed.
Value sampling_id(LoweringContext& context) {
  const Term x = context.term("X");
  require(x.rank() == 2, "input 'X' must be a matrix, but is ", x.type());
  return x.apply("cum_sum", {{"axis", 1}})
      .sliced(1, 0, -1)
      .with("less_equal", between_bounds(context, x.extent(0), 0).as(x.dtype()).unsqueezed({1}))
      .as(HXR_I64)
      .reduced("reduce_sum", Shape{1}, false);
}

/// Two draws make 48 bits, so that a wide range has no gaps.
Value randint(LoweringContext& context) {
  const Term pair =
      draw(context, "random", context.joined({context.builder.ints({2}), shape_of(context)}))
          .as(HXR_F64);
  const Term unit = pair.picked(0, 0) + pair.picked(0, 1) * 0x1p-24;
  const Term steps = (unit * (context.real("high") - context.real("low", 0))).as(HXR_I64);
  return (steps + unit.count(context.integer("low", 0)).as_scalar())
      .as(from_paddle_dtype(context.integer("dtype", 3)));
}

/// The places of the largest keys along the last axis.
Term best_of(const LoweringContext& context, const Term& keys, Value count) {
  return context.term(
      context.builder.node({"top_k", {keys, count}, {{"axis", keys.rank() - 1}}, 2})[1]);
}

Value randperm(LoweringContext& context) {
  const Value count = context.int_list("n");
  return best_of(context, draw(context, "random", count), count)
      .as(from_paddle_dtype(context.integer("dtype", 3)));
}

Value bernoulli(LoweringContext& context) {
  const Term x = context.term("X");
  return draw(context, "random", x.apply("shape")).with("less", x.as(HXR_F32)).as(x.dtype());
}

/// Without replacement, this is an exponential race: each class draws a time at its own rate, and
/// the earliest win.
Value multinomial(LoweringContext& context) {
  const Term rates = context.term("X").as(HXR_F64);
  const int64_t last = sdk::normalize_axis(-1, rates.rank());
  const Term count = context.term(context.int_list("num_samples")).as_count();
  if (!context.flag("replacement")) {
    const Term unit = draw(context, "random", rates.apply("shape")).as(HXR_F64) + 0x1p-25;
    return best_of(context, rates / -unit.apply("log"), count);
  }
  const Term sums = rates.apply("cum_sum", {{"axis", last}});
  const Term unit = draw(context, "random", rates.extents(0, last).joined({count})).as(HXR_F64);
  return search_sorted(context, sums, unit * sums.sliced(last, -1, INT64_MAX), true);
}

Value gumbel_softmax(LoweringContext& context) {
  const Term x = context.term("X");
  const int64_t axis = sdk::normalize_axis(context.integer("axis", -1), x.rank());
  const Term unit = draw(context, "random", x.apply("shape")).with("max", 0x1p-25);
  const Term scores =
      (x - (-unit.apply("log")).apply("log").as(x.dtype())) / context.real("temperature", 1);
  if (!context.flag("hard")) {
    return scores.apply("softmax", {{"axis", axis}});
  }
  return scores.apply("arg_max", {{"axis", axis}})
      .with("equal", context.aligned(x.positions(axis), axis, x.rank()))
      .as(x.dtype());
}

}  // namespace

Ops random_ops() {
  return {lowered_at_known_rank("uniform_random", uniform),
          lowered_at_known_rank("gaussian_random", gaussian),
          lowered("sampling_id", sampling_id),
          lowered_at_known_rank("randint", randint),
          lowered("randperm", randperm),
          lowered("gumbel_softmax", gumbel_softmax),
          lowered("bernoulli", bernoulli),
          lowered("multinomial", multinomial)};
}

}  // namespace hexrun::paddle
