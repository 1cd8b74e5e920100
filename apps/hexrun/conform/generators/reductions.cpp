// Cases of the operators that work along whole axes.
#include "conform/generators/generators.hpp"

namespace hexrun::cli::conform {
namespace {

/// Now and then the shape has one very long axis, whose reduction backends split.
Shape reduced_shape(CaseBuilder& builder) {
  if (builder.chance(0.8)) {
    return builder.shape(1);
  }
  return builder.chance(0.5) ? Shape{builder.pick(1, 5), builder.extent(2000, 9000)}
                             : Shape{builder.extent(2000, 9000), builder.pick(1, 8)};
}

Generator reduction(const std::string& op, const ValueRange& range) {
  return {op,
          [=](CaseBuilder& builder) {
            const Shape shape = reduced_shape(builder);
            const Name x = builder.strided_input(shape, range);
            return builder.epilogue(builder.op(op, {x},
                                               {{"axes", builder.some_axes(std::ssize(shape))},
                                                {"keep_dims", builder.chance(0.5)}}),
                                    {});
          },
          3};
}

Generator softmax(const std::string& op) {
  const auto generate = [=](CaseBuilder& builder) {
    const Shape shape = reduced_shape(builder);
    const ValueRange range = builder.one_of(
        {ValueRange{HXR_F32, -5, 5}, ValueRange{HXR_F32, 200, 210}, ValueRange{HXR_F32, -300, 0}});
    return builder.epilogue(builder.op(op, {builder.strided_input(shape, range)},
                                       {{"axis", builder.pick(0, std::ssize(shape) - 1)}}),
                            shape);
  };
  return {op, generate, 4};
}

/// The lengths have small factors, large ones, or none.
Generator fourier(const std::string& op) {
  return {
      op, [=](CaseBuilder& builder) {
        const int64_t length = builder.one_of({1, 2, 12, 45, 64, 77, 97, 400});
        const Name x = builder.strided_input({builder.extent(1, 20), length, builder.pick(1, 2)});
        return builder.op(op, {x, builder.ints({builder.one_of({length, length / 2 + 1})})},
                          {{"inverse", builder.chance(0.5)}});
      }};
}

/// The epsilon keeps a line of two close numbers from magnifying their rounding.
Name layer_norm(CaseBuilder& builder) {
  const Shape shape = reduced_shape(builder);
  const Shape axes =
      builder.chance(0.6) ? Shape{std::ssize(shape) - 1} : builder.some_axes(std::ssize(shape));
  const Name x =
      builder.strided_input(shape, builder.one_of({ValueRange(), ValueRange{HXR_F32, 8, 10}}));
  return builder.epilogue(
      builder.op("layer_norm", {x},
                 {{"axes", axes}, {"epsilon", 1e-2}, {"keep_mean", builder.chance(0.3)}}),
      shape);
}

/// An operator along one axis, with flags that are set at random.
Generator along_axis(const std::string& op, const Names& flags) {
  return {op, [=](CaseBuilder& builder) {
            const Shape shape = builder.shape(1);
            const int64_t axis = builder.pick(0, std::ssize(shape) - 1);
            sdk::Attributes attributes{{"axis", axis}};
            for (const std::string& flag : flags) {
              attributes.emplace_back(flag, builder.chance(0.5));
            }
            if (op != "top_k") {
              return builder.op(op, {builder.strided_input(shape)}, attributes);
            }
            const int64_t count = (shape[axis] + 1) / 2;
            const Names results = builder.multi_output_op(
                2, op, {builder.strided_input(shape), builder.ints({count}, true)}, attributes);
            builder.output(results[0]);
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
          softmax("softmax"),
          softmax("log_softmax"),
          fourier("dft"),
          fourier("fft"),
          {"layer_norm", layer_norm, 4},
          along_axis("arg_max", {"smallest", "last"}),
          along_axis("top_k", {"smallest"}),
          along_axis("cum_sum", {"exclusive", "reverse"}),
          along_axis("cum_prod", {"exclusive", "reverse"}),
          along_axis("cum_log_sum_exp", {"exclusive", "reverse"})};
}

}  // namespace hexrun::cli::conform
