// Single layers at the sizes that real networks have, which are timed as well as checked.
#include "conform/generators/generators.hpp"

namespace hexrun::cli::conform {
namespace {

Shape feature_map() { return {1, 64, 56, 56}; }
Shape tokens() { return {1, 128, 384}; }

Generator layer(const std::string& op, const std::string& kind,
                std::function<Name(CaseBuilder&)> write) {
  return {.op = op,
          .write = std::move(write),
          .name = text("layer_", op, kind.empty() ? "" : "_", kind),
          .is_timed = true};
}

/// One operator on `count` inputs of one shape.
Generator simple(const std::string& op, const Shape& shape, size_t count = 1,
                 const sdk::Attributes& attributes = {}) {
  return layer(op, "", [=](CaseBuilder& builder) {
    Names operands(count);
    std::ranges::generate(operands, [&] { return builder.input(shape); });
    return builder.op(op, operands, attributes);
  });
}

struct Convolution {
  Shape input;
  int64_t channels;
  int64_t size;
  int64_t stride = 1;
  int64_t groups = 1;

  Name operator()(CaseBuilder& builder) const {
    const int64_t from = input[1] / groups;
    return builder.op(
        "conv",
        {builder.input(input),
         builder.constant({channels, from, size, size}, weight_range(from * size * size)),
         builder.ints(Shape(4, size / 2)), builder.constant({channels})},
        {{"strides", Shape{stride, stride}}, {"dilations", Shape{1, 1}}, {"groups", groups}});
  }
};

Name upsampling(CaseBuilder& builder) {
  return builder.op("conv_transpose",
                    {builder.input(feature_map()),
                     builder.constant({64, 32, 2, 2}, weight_range(64)), builder.ints(Shape(4, 0))},
                    {{"strides", Shape{2, 2}}, {"dilations", Shape{1, 1}}, {"groups", 1}});
}

Generator dense(const std::string& kind, const Shape& input, int64_t n) {
  return layer("matmul", kind, [=](CaseBuilder& builder) {
    return builder.op("matmul", {builder.input(input),
                                 builder.constant({input.back(), n}, weight_range(input.back()))});
  });
}

Name timed_attention(CaseBuilder& builder) {
  return builder.op("attention",
                    {builder.input({1, 12, 128, 32}), builder.input({1, 12, 32, 128}),
                     builder.input({1, 12, 128, 32})},
                    {{"scale", 0.25}});
}

Generator timed_pooling(const std::string& op) {
  return layer(op, "", [=](CaseBuilder& builder) {
    return builder.op(
        op, {builder.input(feature_map()), builder.ints(Shape(4, 0))},
        {{"window", Shape{2, 2}}, {"strides", Shape{2, 2}}, {"dilations", Shape{1, 1}}});
  });
}

Name padding(CaseBuilder& builder) {
  return builder.op(
      "pad",
      {builder.input(feature_map()), builder.ints({0, 0, 1, 1, 0, 0, 1, 1}), builder.scalar(0)},
      {{"mode", "constant"}});
}

}  // namespace

Generators timed_layer_generators() {
  Generators all{
      layer("conv", "7x7", Convolution{{1, 3, 224, 224}, 64, 7, 2}),
      layer("conv", "3x3", Convolution{feature_map(), 64, 3}),
      layer("conv", "1x1", Convolution{feature_map(), 256, 1}),
      layer("conv", "depthwise", Convolution{feature_map(), 64, 3, 1, 64}),
      layer("conv_transpose", "", upsampling),
      dense("tokens", tokens(), 1536),
      dense("vector", {1, 2048}, 1000),
      layer("attention", "", timed_attention),
      timed_pooling("max_pool"),
      timed_pooling("average_pool"),
      layer("pad", "", padding),
      simple("softmax", tokens(), 1, {{"axis", 2}}),
      simple("layer_norm", tokens(), 1, {{"axes", Shape{2}}, {"epsilon", 1e-5}}),
      simple("reduce_mean", feature_map(), 1, {{"axes", Shape{2, 3}}, {"keep_dims", 1}}),
      simple("transpose", feature_map(), 1, {{"axes", Shape{0, 2, 3, 1}}}),
      simple("concat", feature_map(), 2, {{"axis", 1}}),
      simple("add", feature_map(), 2),
      simple("mul", feature_map(), 2),
  };
  for (const char* op : {"relu", "sigmoid", "tanh", "exp", "silu", "gelu"}) {
    all.push_back(simple(op, feature_map()));
  }
  return all;
}

}  // namespace hexrun::cli::conform
