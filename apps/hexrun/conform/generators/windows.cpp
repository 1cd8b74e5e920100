// Cases of convolutions and poolings.
#include <cmath>

#include "conform/generators/generators.hpp"

namespace hexrun::cli::conform {
namespace {

struct Geometry {
  Shape sizes;
  Shape strides;
  Shape dilations;
  Shape pads;
  Shape cells;
};

/// Pads are shorter than the window, and the input is no shorter than the window's span.
Geometry geometry(Draft& d) {
  const auto rank = d.one_of<size_t>({1, 2, 2, 2, 2, 2, 2, 3});
  const bool is_usual = d.chance(0.4);
  const int64_t usual = d.one_of({1, 3, 3});
  Geometry g{.pads = Shape(2 * rank)};
  for (size_t axis = 0; axis < rank; ++axis) {
    const int64_t size = g.sizes.emplace_back(is_usual ? usual : d.pick(1, 4));
    g.strides.push_back(is_usual ? 1 : d.pick(1, 3));
    g.dilations.push_back(is_usual ? 1 : d.one_of({1, 1, 2}));
    g.pads[axis] = is_usual ? size / 2 : d.pick(0, size - 1);
    g.pads[rank + axis] = is_usual ? size / 2 : d.pick(0, size - 1);
    const int64_t span = (size - 1) * g.dilations[axis] + 1;
    g.cells.push_back(d.extent(span, span + std::array{0, 60, 16, 3}[rank]));
  }
  return g;
}

Shape joined(Shape first, const Shape& rest) {
  first.insert(first.end(), rest.begin(), rest.end());
  return first;
}

Generator convolution(const std::string& op, int weight) {
  const auto write = [=](Draft& d) {
    const Geometry g = geometry(d);
    const bool is_depthwise = d.chance(0.25);
    const int64_t groups = is_depthwise ? d.channels(65) : d.one_of({1, 1, 1, 2, 3});
    const int64_t from =
        is_depthwise ? 1 : d.channels(groups == 1 && g.sizes.size() < 3 ? 130 : 17);
    const int64_t to = is_depthwise ? d.one_of({1, 1, 2}) : d.channels(groups == 1 ? 130 : 17);
    const Shape shape = joined({d.extent(1, 3), groups * from}, g.cells);
    const Shape of_weights = joined(
        op == "conv_transpose" ? Shape{groups * from, to} : Shape{groups * to, from}, g.sizes);
    Names operands;
    if (op == "quantized_conv") {
      operands = {
          d.awkward(shape, {HXR_U8, 0, 255}),          d.scalar(0.01),  d.scalar(120, HXR_U8),
          d.constant(of_weights, {HXR_I8, -127, 127}), d.scalar(0.001), d.scalar(0, HXR_I8)};
    } else {
      operands = {d.awkward(shape),
                  d.weights(of_weights, weights_for(from * count_elements(g.sizes)))};
    }
    operands.push_back(d.ints(g.pads));
    if (d.chance(0.6)) {
      operands.push_back(d.weights({groups * to}));
    }
    const Name result = d.op(
        op, operands, {{"strides", g.strides}, {"dilations", g.dilations}, {"groups", groups}});
    return d.epilogue(result, joined({groups * to}, Shape(g.sizes.size(), 1)));
  };
  return {op, write, weight};
}

Generator pooling(const std::string& op, int weight) {
  const auto write = [=](Draft& d) {
    const Geometry g = geometry(d);
    std::vector<Attribute> attributes{{"window", g.sizes},
                                      {"strides", g.strides},
                                      {"dilations", g.dilations},
                                      {"ceil_mode", d.chance(0.3)}};
    if (op == "average_pool") {
      attributes.push_back({"count_pads", d.chance(0.5)});
    }
    const Shape shape = joined({d.extent(1, 3), d.channels(65)}, g.cells);
    const Name result = d.op(op, {d.awkward(shape), d.ints(g.pads)}, attributes);
    return op == "arg_max_pool" ? result : d.epilogue(result, {});
  };
  return {op, write, weight};
}

}  // namespace

Fill weights_for(int64_t terms) {
  const double reach = 2 / std::sqrt(static_cast<double>(terms));
  return {HXR_F32, -reach, reach};
}

Name same_size_conv(Draft& draft, const Name& x, int64_t from, int64_t to, int64_t groups) {
  const int64_t size = draft.one_of({1, 3});
  const Name weights =
      draft.constant({to, from / groups, size, size}, weights_for(from / groups * size * size));
  return draft.op("conv", {x, weights, draft.ints(Shape(4, size / 2)), draft.constant({to})},
                  {{"strides", Shape{1, 1}}, {"dilations", Shape{1, 1}}, {"groups", groups}});
}

Generators window_generators() {
  return {convolution("conv", 12),          convolution("conv_transpose", 6),
          convolution("quantized_conv", 3), pooling("max_pool", 4),
          pooling("average_pool", 4),       pooling("arg_max_pool", 1)};
}

}  // namespace hexrun::cli::conform
