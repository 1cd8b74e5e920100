// Operators that draw random numbers.
#include "common/paddle_conventions.hpp"
#include "lowerings/site.hpp"

namespace hexrun::paddle {
namespace {

/// In f32, from `base`'s operator `source`. A seed of 0 is none, and with any other Paddle draws
/// the same numbers each time.
Term draw(const Site& site, const char* source, Value shape) {
  const int64_t seed = site.integer("seed", 0);
  return seed != 0 ? site.term(shape).apply(source, {{"seed", seed}, {"repeats", true}})
                   : site.term(shape).apply(source);
}

Term between_bounds(const Site& site, Value shape, double usual_min) {
  const Term unit = draw(site, "random", shape);
  const Term low = site.term(site.scalar_like(unit, "min", "min", usual_min));
  return unit * (site.term(site.scalar_like(unit, "max", "max", 1)) - low) + low;
}

Value shape_of(const Site& site) {
  return site.int_list("shape", {"ShapeTensor", "ShapeTensorList"});
}

Value uniform(Site& site) {
  supported_if(site.integer("diag_num", 0) == 0, "attribute 'diag_num' is implemented only for 0, but is ", site.integer("diag_num", 0));
  return between_bounds(site, shape_of(site), -1).as(from_paddle_dtype(site.integer("dtype", 5)));
}

Value gaussian(Site& site) {
  return (draw(site, "random_normal", shape_of(site)) * site.real("std", 1) + site.real("mean", 0))
      .as(from_paddle_dtype(site.integer("dtype", 5)));
}

/// A class is the count of the running sums that a draw has passed.
Value sampling_id(Site& site) {
  const Term x = site.term("X");
  require(x.rank() == 2, "input 'X' must be a matrix, but is ", x.type());
  return x.apply("cum_sum", {{"axis", 1}})
      .sliced(1, 0, -1)
      .with("less_equal", between_bounds(site, x.extent(0), 0).as(x.dtype()).unsqueezed({1}))
      .as(HXR_I64)
      .reduced("reduce_sum", Shape{1}, false);
}

/// Two draws make 48 bits, so that a wide range has no gaps.
Value randint(Site& site) {
  const Term pair =
      draw(site, "random", site.joined({site.builder.ints({2}), shape_of(site)})).as(HXR_F64);
  const Term unit = pair.picked(0, 0) + pair.picked(0, 1) * 0x1p-24;
  const Term steps = (unit * (site.real("high") - site.real("low", 0))).as(HXR_I64);
  return (steps + unit.count(site.integer("low", 0)).as_scalar())
      .as(from_paddle_dtype(site.integer("dtype", 3)));
}

/// The places of the largest keys along the last axis.
Term best_of(const Site& site, const Term& keys, Value count) {
  return site.term(site.builder.node({"top_k", {keys, count}, {{"axis", keys.rank() - 1}}, 2})[1]);
}

Value randperm(Site& site) {
  const Value count = site.int_list("n");
  return best_of(site, draw(site, "random", count), count)
      .as(from_paddle_dtype(site.integer("dtype", 3)));
}

Value bernoulli(Site& site) {
  const Term x = site.term("X");
  return draw(site, "random", x.apply("shape")).with("less", x.as(HXR_F32)).as(x.dtype());
}

/// Without replacement it is a race, in which each class takes an exponential time at its own rate.
Value multinomial(Site& site) {
  const Term rates = site.term("X").as(HXR_F64);
  const int64_t last = sdk::normalize_axis(-1, rates.rank());
  const Term count = site.term(site.int_list("num_samples")).as_count();
  if (!site.flag("replacement")) {
    const Term unit = draw(site, "random", rates.apply("shape")).as(HXR_F64) + 0x1p-25;
    return best_of(site, rates / -unit.apply("log"), count);
  }
  const Term sums = rates.apply("cum_sum", {{"axis", last}});
  const Term unit = draw(site, "random", rates.extents(0, last).joined({count})).as(HXR_F64);
  return search_sorted(site, sums, unit * sums.sliced(last, -1, INT64_MAX), true);
}

Value gumbel_softmax(Site& site) {
  const Term x = site.term("X");
  const int64_t axis = sdk::normalize_axis(site.integer("axis", -1), x.rank());
  const Term unit = draw(site, "random", x.apply("shape")).with("max", 0x1p-25);
  const Term scores =
      (x - (-unit.apply("log")).apply("log").as(x.dtype())) / site.real("temperature", 1);
  if (!site.flag("hard")) {
    return scores.apply("softmax", {{"axis", axis}});
  }
  return scores.apply("arg_max", {{"axis", axis}})
      .with("equal", site.aligned(x.positions(axis), axis, x.rank()))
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
