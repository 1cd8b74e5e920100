// Operators that draw random numbers.
#include "hexrun/paddle_conventions.hpp"
#include "lowerings/site.hpp"

namespace hexrun::paddle {
namespace {

/// In f32, from `base`'s operator `source`. A seed of 0 is none.
Term draw(const Site& site, const char* source, Value shape) {
  const int64_t seed = site.integer("seed", 0);
  return seed != 0 ? site.term(shape).apply(source, {{"seed", seed}})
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
  supported_if(site.integer("diag_num", 0) == 0, "its diag_num is not implemented");
  return between_bounds(site, shape_of(site), -1).as(from_paddle_dtype(site.integer("dtype", 5)));
}

Value gaussian(Site& site) {
  return (draw(site, "random_normal", shape_of(site)) * site.real("std", 1) + site.real("mean", 0))
      .as(from_paddle_dtype(site.integer("dtype", 5)));
}

/// A class is the count of the running sums that a draw has passed.
Value sampling_id(Site& site) {
  const Term x = site.term("X");
  require(x.rank() == 2, "it needs a matrix, but gets ", x.type());
  return x.apply("cum_sum", {{"axis", 1}})
      .sliced(1, 0, -1)
      .with("less_equal", between_bounds(site, x.extent(0), 0).as(x.dtype()).unsqueezed({1}))
      .as(HXR_I64)
      .reduced("reduce_sum", Shape{1}, false);
}

}  // namespace

Ops random_ops() {
  return {lowered_at_known_rank("uniform_random", uniform),
          lowered_at_known_rank("gaussian_random", gaussian), lowered("sampling_id", sampling_id)};
}

}  // namespace hexrun::paddle
