// Cases of the operators that work along whole axes.
#include "conform/generators/generators.hpp"

namespace hexrun::cli::conform {
namespace {

/// Now and then with one very long axis, which backends split.
Shape lines(Draft& d) {
  if (d.chance(0.8)) {
    return d.shape(1);
  }
  return d.chance(0.5) ? Shape{d.pick(1, 5), d.extent(2000, 9000)}
                       : Shape{d.extent(2000, 9000), d.pick(1, 8)};
}

Generator reduction(const std::string& op, const Fill& fill) {
  return {
      op,
      [=](Draft& d) {
        const Shape shape = lines(d);
        const Name x = d.awkward(shape, fill);
        return d.epilogue(
            d.op(op, {x}, {{"axes", d.some_axes(std::ssize(shape))}, {"keep_dims", d.chance(0.5)}}),
            {});
      },
      3};
}

Name softmax(Draft& d) {
  const Shape shape = lines(d);
  const Fill fill =
      d.one_of({Fill{HXR_F32, -5, 5}, Fill{HXR_F32, 200, 210}, Fill{HXR_F32, -300, 0}});
  return d.epilogue(
      d.op("softmax", {d.awkward(shape, fill)}, {{"axis", d.pick(0, std::ssize(shape) - 1)}}),
      shape);
}

/// The epsilon keeps a line of two close numbers from magnifying their rounding.
Name layer_norm(Draft& d) {
  const Shape shape = lines(d);
  const Shape axes = d.chance(0.6) ? Shape{std::ssize(shape) - 1} : d.some_axes(std::ssize(shape));
  const Name x = d.awkward(shape, d.one_of({Fill(), Fill{HXR_F32, 8, 10}}));
  return d.epilogue(
      d.op("layer_norm", {x}, {{"axes", axes}, {"epsilon", 1e-2}, {"keep_mean", d.chance(0.3)}}),
      shape);
}

/// An operator along one axis, with flags that are set at random.
Generator along_axis(const std::string& op, const Names& flags) {
  return {op, [=](Draft& d) {
            const Shape shape = d.shape(1);
            std::vector<Attribute> attributes{{"axis", d.pick(0, std::ssize(shape) - 1)}};
            for (const std::string& flag : flags) {
              attributes.push_back({flag, d.chance(0.5)});
            }
            if (op != "top_k") {
              return d.op(op, {d.awkward(shape)}, attributes);
            }
            const int64_t count = (shape[std::get<int64_t>(attributes[0].value)] + 1) / 2;
            const Names results =
                d.several(2, op, {d.awkward(shape), d.ints({count}, true)}, attributes);
            d.output(results[0]);
            return results[1];
          }};
}

}  // namespace

Generators reduction_generators() {
  return {reduction("reduce_sum", {HXR_F32, 0, 1}),
          reduction("reduce_mean", kPositive),
          reduction("reduce_prod", {HXR_F32, 0.99, 1.01}),
          reduction("reduce_max", {HXR_F32, -9, -1}),
          reduction("reduce_min", {HXR_F32, 1, 9}),
          {"softmax", softmax, 4},
          {"layer_norm", layer_norm, 4},
          along_axis("arg_max", {"smallest", "last"}),
          along_axis("top_k", {"smallest"}),
          along_axis("cum_sum", {"exclusive", "reverse"})};
}

}  // namespace hexrun::cli::conform
