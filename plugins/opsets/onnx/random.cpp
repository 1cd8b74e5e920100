// Operators that draw random numbers.
#include <bit>

#include "common/onnx_dtype.hpp"
#include "operands.hpp"

namespace hexrun::onnx {
namespace {

/// In f32, from `base`'s operator `source`.
Term draw(Node node, const char* source, const Term& shape) {
  return node.has("seed")
             ? shape.apply(source, {{"seed", std::bit_cast<int64_t>(node.real("seed"))}})
             : shape.apply(source);
}

/// Returns the type that the attribute `dtype` names, or else the input's type, or else f32.
hxr_dtype type_of(Node node) {
  return node.has("dtype") || !node.input(0) ? from_onnx_dtype(node.integer("dtype", 1))
                                             : node.input(0).dtype();
}

Term shape_of(Node node, Builder builder) {
  return {builder, node.input(0)
                       ? builder.op("shape", node.inputs())
                       : builder.ints({node.ints("shape").begin(), node.ints("shape").end()})};
}

Values lower_uniform(Node node, Builder builder) {
  const double low = node.real("low", 0);
  return {(draw(node, "random", shape_of(node, builder)) * (node.real("high", 1) - low) + low)
              .as(type_of(node))};
}

Values lower_normal(Node node, Builder builder) {
  const Term unit = draw(node, "random_normal", shape_of(node, builder));
  return {(unit * node.real("scale", 1) + node.real("mean", 0)).as(type_of(node))};
}

Values lower_bernoulli(Node node, Builder builder) {
  const Term chances = Term(builder, node.input(0)).as(HXR_F32);
  return {draw(node, "random", shape_of(node, builder)).with("less", chances).as(type_of(node))};
}

/// A class is the count of the running sums that a draw has passed.
Values lower_multinomial(Node node, Builder builder) {
  const Term logits = Term(builder, node.input(0)).as(HXR_F32);
  require(logits.rank() == 2, "the operator needs a matrix of [batch, classes], but the input is ",
          logits.type());
  const Term sums = softmax(logits, 1).apply("cum_sum", {{"axis", 1}}).unsqueezed({1});
  const Term shape = logits.extent(0).joined({logits.list({node.integer("sample_size", 1), 1})});
  const Term draws = draw(node, "random", shape) * sums.sliced(2, -1, INT64_MAX);
  return {sums.sliced(2, 0, -1)
              .with("less_equal", draws)
              .as(from_onnx_dtype(node.integer("dtype", 6)))
              .reduced("reduce_sum", Shape{2}, false)};
}

/// Only training drops anything. Before version 10, the mask has the data's type.
Values lower_dropout(Node node, Builder builder) {
  const Term x(builder, node.input(0));
  const auto setting = [&](size_t index, double absent) {
    const Value given = node.input(index);
    if (!given) {
      return absent;
    }
    require(given.type().size() == 1,
            "inputs 'ratio' and 'training_mode' must be scalars, but one is ", given.type());
    return *Term(builder, given).as(HXR_F64).scalar();
  };
  const Term shape = x.apply("shape");
  const double ratio = setting(2, 0) != 0 ? setting(1, 0.5) : 0;
  if (ratio == 0) {
    const Term kept(builder, builder.scalar(1, node.version() < 10 ? x.dtype() : HXR_BOOL));
    return {x, kept.with("expand", shape)};
  }
  require(ratio > 0 && ratio < 1, "input 'ratio' must be at least 0 and below 1, but is ",
          Decimal{ratio});
  const Term draws = node.has("seed") ? shape.apply("random", {{"seed", node.integer("seed")}})
                                      : shape.apply("random");
  const Term kept = draws.number(ratio).with("less_equal", draws);
  return {kept.select(x * (1 / (1 - ratio)), x.number(0)), kept};
}

}  // namespace

Ops random_ops() {
  return {
      {.name = "RandomUniform",
       .inputs = 0,
       .attributes = "dtype high low seed shape",
       .lower = lower_uniform},
      {.name = "RandomUniformLike", .attributes = "dtype high low seed", .lower = lower_uniform},
      {.name = "RandomNormal",
       .inputs = 0,
       .attributes = "dtype mean scale seed shape",
       .lower = lower_normal},
      {.name = "RandomNormalLike", .attributes = "dtype mean scale seed", .lower = lower_normal},
      {.name = "Bernoulli", .since = 15, .attributes = "dtype seed", .lower = lower_bernoulli},
      {.name = "Multinomial",
       .since = 7,
       .attributes = "dtype sample_size seed",
       .lower = lower_multinomial},
      {.name = "Dropout",
       .since = 7,
       .outputs = {1, 2},
       .attributes = "ratio",
       .lower = lower_dropout},
      {.name = "Dropout",
       .since = 12,
       .inputs = {1, 3},
       .outputs = {1, 2},
       .attributes = "seed",
       .constant_inputs = input_mask(1, 2),
       .lower = lower_dropout},
  };
}

}  // namespace hexrun::onnx
