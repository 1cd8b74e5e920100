// Single layers at the sizes that real networks have, which are timed as well as checked.
#include "conform/generators/generators.hpp"

namespace hexrun::cli::conform {
namespace {

Shape image() { return {1, 64, 56, 56}; }
Shape tokens() { return {1, 128, 384}; }

Generator layer(const std::string& op, const std::string& kind, std::function<Name(Draft&)> write) {
  return {.op = op,
          .write = std::move(write),
          .name = text("layer_", op, kind.empty() ? "" : "_", kind),
          .is_timed = true};
}

/// One operator on `count` inputs of one shape.
Generator simple(const std::string& op, const Shape& shape, size_t count = 1,
                 const std::vector<Attribute>& attributes = {}) {
  return layer(op, "", [=](Draft& d) {
    Names operands(count);
    std::ranges::generate(operands, [&] { return d.input(shape); });
    return d.op(op, operands, attributes);
  });
}

struct Convolution {
  Shape input;
  int64_t channels;
  int64_t size;
  int64_t stride = 1;
  int64_t groups = 1;

  Name operator()(Draft& d) const {
    const int64_t from = input[1] / groups;
    return d.op(
        "conv",
        {d.input(input), d.constant({channels, from, size, size}, weights_for(from * size * size)),
         d.ints(Shape(4, size / 2)), d.constant({channels})},
        {{"strides", Shape{stride, stride}}, {"dilations", Shape{1, 1}}, {"groups", groups}});
  }
};

Name upsampling(Draft& d) {
  return d.op("conv_transpose",
              {d.input(image()), d.constant({64, 32, 2, 2}, weights_for(64)), d.ints(Shape(4, 0))},
              {{"strides", Shape{2, 2}}, {"dilations", Shape{1, 1}}, {"groups", 1}});
}

Generator dense(const std::string& kind, const Shape& input, int64_t columns) {
  return layer("matmul", kind, [=](Draft& d) {
    return d.op("matmul",
                {d.input(input), d.constant({input.back(), columns}, weights_for(input.back()))});
  });
}

Name attention(Draft& d) {
  return d.op("attention",
              {d.input({1, 12, 128, 32}), d.input({1, 12, 32, 128}), d.input({1, 12, 128, 32})},
              {{"scale", 0.25}});
}

Generator pooling(const std::string& op) {
  return layer(op, "", [=](Draft& d) {
    return d.op(op, {d.input(image()), d.ints(Shape(4, 0))},
                {{"window", Shape{2, 2}}, {"strides", Shape{2, 2}}, {"dilations", Shape{1, 1}}});
  });
}

Name padding(Draft& d) {
  return d.op("pad", {d.input(image()), d.ints({0, 0, 1, 1, 0, 0, 1, 1}), d.scalar(0)},
              {{"mode", "constant"}});
}

}  // namespace

Generators layer_generators() {
  Generators all{
      layer("conv", "7x7", Convolution{{1, 3, 224, 224}, 64, 7, 2}),
      layer("conv", "3x3", Convolution{image(), 64, 3}),
      layer("conv", "1x1", Convolution{image(), 256, 1}),
      layer("conv", "depthwise", Convolution{image(), 64, 3, 1, 64}),
      layer("conv_transpose", "", upsampling),
      dense("tokens", tokens(), 1536),
      dense("vector", {1, 2048}, 1000),
      layer("attention", "", attention),
      pooling("max_pool"),
      pooling("average_pool"),
      layer("pad", "", padding),
      simple("softmax", tokens(), 1, {{"axis", 2}}),
      simple("layer_norm", tokens(), 1, {{"axes", Shape{2}}, {"epsilon", 1e-5}}),
      simple("reduce_mean", image(), 1, {{"axes", Shape{2, 3}}, {"keep_dims", 1}}),
      simple("transpose", image(), 1, {{"axes", Shape{0, 2, 3, 1}}}),
      simple("concat", image(), 2, {{"axis", 1}}),
      simple("add", image(), 2),
      simple("mul", image(), 2),
  };
  for (const char* op : {"relu", "sigmoid", "tanh", "exp", "silu", "gelu"}) {
    all.push_back(simple(op, image()));
  }
  return all;
}

}  // namespace hexrun::cli::conform
