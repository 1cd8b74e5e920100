// Cases of the blocks that networks are made of, which backends fuse. Any inner tensor may be an
// output too, and must then keep its value.
#include "conform/generators/generators.hpp"

namespace hexrun::cli::conform {
namespace {

Name seen(Draft& d, const Name& inner) {
  if (d.chance(0.2)) {
    d.output(inner);
  }
  return inner;
}

Shape picture(Draft& d, int64_t channels) {
  return {d.extent(1, 2), channels, d.extent(1, 20), d.extent(1, 20)};
}

Name activated(Draft& d, const Name& x) {
  return seen(d, d.op(d.one_of({"relu", "silu", "gelu"}), {seen(d, x)}));
}

Name residual(Draft& d) {
  const int64_t outer = d.channels(65);
  const int64_t inner = d.channels(100);
  const Name x = d.input(picture(d, outer));
  Name y = activated(d, same_size_conv(d, x, outer, inner));
  y = activated(d, same_size_conv(d, y, inner, inner, d.chance(0.5) ? inner : 1));
  y = seen(d, same_size_conv(d, y, inner, outer));
  return activated(d, d.op("add", {y, d.chance(0.5) ? x : same_size_conv(d, x, outer, outer)}));
}

Name excitation(Draft& d) {
  const int64_t channels = d.channels(65);
  const Name x = activated(d, same_size_conv(d, d.input(picture(d, 3)), 3, channels));
  const Name mean = seen(d, d.op("reduce_mean", {x}, {{"axes", Shape{2, 3}}, {"keep_dims", 1}}));
  const Name gate = d.op("sigmoid", {same_size_conv(d, mean, channels, channels)});
  return d.op("mul", {seen(d, gate), x});
}

/// Splits, branches and concatenations, one of them within another.
Name branches(Draft& d) {
  const int64_t half = d.channels(33);
  const Name x = activated(d, same_size_conv(d, d.input(picture(d, 4)), 4, 2 * half));
  const Names parts = d.several(2, "split", {x}, {{"axis", 1}});
  const Name first = activated(d, same_size_conv(d, parts[1], half, half));
  const Name second = seen(d, d.op("add", {first, same_size_conv(d, first, half, half)}));
  const Name inner = seen(d, d.op("concat", {first, second}, {{"axis", 1}}));
  const Name whole =
      seen(d, d.op("concat", {parts[0], inner, d.chance(0.5) ? first : parts[1]}, {{"axis", 1}}));
  return d.op("flatten", {same_size_conv(d, whole, 4 * half, d.channels(33))}, {{"axis", 2}});
}

Name pyramid(Draft& d) {
  const int64_t channels = d.channels(33);
  const Shape coarse = picture(d, channels);
  const Name fine = d.input({coarse[0], 3, 2 * coarse[2], 2 * coarse[3]});
  const Name grown = d.op(
      "resize",
      {same_size_conv(d, d.input(coarse), channels, channels), d.constant({2}, {HXR_F32, 2, 2})},
      {{"axes", Shape{2, 3}},
       {"mode", d.one_of({"nearest", "linear"})},
       {"coordinates", "asymmetric"},
       {"rounding", "floor"},
       {"cubic_a", -0.75}});
  return activated(d, d.op("add", {seen(d, grown), seen(d, same_size_conv(d, fine, 3, channels))}));
}

/// A pooling between two layers, which a device that rounds may take where it declines one alone.
Generator between_layers(const std::string& op, const char* name) {
  const auto write = [=](Draft& d) {
    const int64_t channels = d.channels(33);
    const Name x = d.op("relu", {same_size_conv(d, d.input(picture(d, 4)), 4, channels)});
    const int64_t stride = d.pick(1, 2);
    std::vector<Attribute> attributes{
        {"window", Shape{3, 3}}, {"strides", Shape{stride, stride}}, {"dilations", Shape{1, 1}}};
    if (op == "average_pool") {
      attributes.push_back({"count_pads", 1});
    }
    const Name pooled = d.op(op, {seen(d, x), d.ints({1, 1, 1, 1})}, attributes);
    return same_size_conv(d, seen(d, pooled), channels, d.channels(33));
  };
  return {op, write, 1, name};
}

Name transformer(Draft& d) {
  const int64_t heads = d.pick(1, 3);
  const int64_t width = heads * d.channels(33);
  const Name x = d.input({d.pick(1, 2), 1 + d.extent(0, 40), width});
  const auto dense = [&](const Name& input) {
    const Name product =
        seen(d, d.op("matmul", {input, d.constant({width, width}, {HXR_F32, -0.2, 0.2})}));
    return d.op("add", {product, d.constant({width})});
  };
  const auto by_head = [&](const Shape& axes) {
    return d.op("transpose", {d.op("reshape", {dense(x), d.ints({0, 0, heads, -1})})},
                {{"axes", axes}});
  };
  const Name scores = seen(d, d.op("matmul", {by_head({0, 2, 1, 3}), by_head({0, 2, 3, 1})}));
  const Name shares =
      seen(d, d.op("softmax", {d.op("mul", {scores, d.scalar(0.25)})}, {{"axis", 3}}));
  const Name mixed = d.op("transpose", {d.op("matmul", {shares, by_head({0, 2, 1, 3})})},
                          {{"axes", Shape{0, 2, 1, 3}}});
  const Name sum = seen(d, d.op("add", {x, dense(d.op("reshape", {mixed, d.ints({0, 0, -1})}))}));
  return activated(d, dense(d.op("layer_norm", {sum}, {{"axes", Shape{2}}, {"epsilon", 1e-2}})));
}

}  // namespace

Generators pattern_generators() {
  return {{"conv", residual, 3, "residual"},
          {"conv", excitation, 2, "excitation"},
          {"conv", branches, 3, "branches"},
          {"conv", pyramid, 2, "pyramid"},
          between_layers("max_pool", "maximum_between_layers"),
          between_layers("average_pool", "average_between_layers"),
          {"matmul", transformer, 2, "transformer"}};
}

}  // namespace hexrun::cli::conform
