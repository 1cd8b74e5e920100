// Cases of convolutions and poolings.
#include <cmath>

#include "conform/generators/generators.hpp"

namespace hexrun::cli::conform {
namespace {

struct Window {
  Shape kernel;
  Shape strides;
  Shape dilations;
  Shape pads;
  Shape input_size;
};

/// Pads are shorter than the window, and the input is no shorter than the window's span.
Window random_window(CaseBuilder& builder) {
  const auto rank = builder.one_of<size_t>({1, 2, 2, 2, 2, 2, 2, 3});
  const bool is_usual = builder.chance(0.4);
  const int64_t usual = builder.one_of({1, 3, 3});
  Window window{.pads = Shape(2 * rank)};
  for (size_t axis = 0; axis < rank; ++axis) {
    const int64_t size = window.kernel.emplace_back(is_usual ? usual : builder.pick(1, 4));
    window.strides.push_back(is_usual ? 1 : builder.pick(1, 3));
    window.dilations.push_back(is_usual ? 1 : builder.one_of({1, 1, 2}));
    window.pads[axis] = is_usual ? size / 2 : builder.pick(0, size - 1);
    window.pads[rank + axis] = is_usual ? size / 2 : builder.pick(0, size - 1);
    const int64_t span = (size - 1) * window.dilations[axis] + 1;
    window.input_size.push_back(builder.extent(span, span + std::array{0, 60, 16, 3}[rank]));
  }
  return window;
}

Shape joined(Shape first, const Shape& rest) {
  first.insert(first.end(), rest.begin(), rest.end());
  return first;
}

Generator convolution(const std::string& op, int weight) {
  const auto write = [=](CaseBuilder& builder) {
    const Window window = random_window(builder);
    const bool is_depthwise = builder.chance(0.25);
    const int64_t groups = is_depthwise ? builder.channels(65) : builder.one_of({1, 1, 1, 2, 3});
    const int64_t in_channels =
        is_depthwise ? 1 : builder.channels(groups == 1 && window.kernel.size() < 3 ? 130 : 17);
    const int64_t out_channels =
        is_depthwise ? builder.one_of({1, 1, 2}) : builder.channels(groups == 1 ? 130 : 17);
    const Shape shape = joined({builder.extent(1, 3), groups * in_channels}, window.input_size);
    const Shape of_weights =
        joined(op == "conv_transpose" ? Shape{groups * in_channels, out_channels}
                                      : Shape{groups * out_channels, in_channels},
               window.kernel);
    Names operands;
    if (op == "quantized_conv") {
      operands = {builder.strided_input(shape, {HXR_U8, 0, 255}),
                  builder.scalar(0.01),
                  builder.scalar(120, HXR_U8),
                  builder.constant(of_weights, {HXR_I8, -127, 127}),
                  builder.scalar(0.001),
                  builder.scalar(0, HXR_I8)};
    } else {
      operands = {
          builder.strided_input(shape),
          builder.weights(of_weights, weight_range(in_channels * count_elements(window.kernel)))};
    }
    operands.push_back(builder.ints(window.pads));
    if (builder.chance(0.6)) {
      operands.push_back(builder.weights({groups * out_channels}));
    }
    const Name result = builder.op(
        op, operands,
        {{"strides", window.strides}, {"dilations", window.dilations}, {"groups", groups}});
    return builder.epilogue(result,
                            joined({groups * out_channels}, Shape(window.kernel.size(), 1)));
  };
  return {op, write, weight};
}

Generator pooling(const std::string& op, int weight) {
  const auto write = [=](CaseBuilder& builder) {
    const Window window = random_window(builder);
    sdk::Attributes attributes{{"window", window.kernel},
                               {"strides", window.strides},
                               {"dilations", window.dilations},
                               {"ceil_mode", builder.chance(0.3)}};
    if (op == "average_pool") {
      attributes.emplace_back("count_pads", builder.chance(0.5));
    }
    const Shape shape = joined({builder.extent(1, 3), builder.channels(65)}, window.input_size);
    const Name result =
        builder.op(op, {builder.strided_input(shape), builder.ints(window.pads)}, attributes);
    return op == "arg_max_pool" ? result : builder.epilogue(result, {});
  };
  return {op, write, weight};
}

/// The mean of each channel, as it ends most classifiers: of one pixel, of a few, or of thousands.
Name global_pooling(CaseBuilder& builder) {
  const int64_t side = builder.one_of({1, 7, 7, 20, 70});
  Shape shape{builder.extent(1, 3), builder.channels(side < 20 ? 515 : 33)};
  Shape axes;
  for (int64_t left = builder.one_of({1, 2, 2, 2, side < 20 ? 3 : 2}); left > 0; --left) {
    axes.push_back(std::ssize(shape));
    shape.push_back(builder.extent((side + 1) / 2, side));
  }
  return builder.op("reduce_mean", {builder.strided_input(shape, kPositive)},
                    {{"axes", axes}, {"keep_dims", builder.chance(0.7)}});
}

}  // namespace

ValueRange weight_range(int64_t terms) {
  const double reach = 2 / std::sqrt(static_cast<double>(terms));
  return {HXR_F32, -reach, reach};
}

Name same_size_conv(CaseBuilder& builder, const Name& x, int64_t in_channels, int64_t out_channels,
                    int64_t groups) {
  const int64_t size = builder.one_of({1, 3});
  const Name weights = builder.constant({out_channels, in_channels / groups, size, size},
                                        weight_range(in_channels / groups * size * size));
  return builder.op(
      "conv", {x, weights, builder.ints(Shape(4, size / 2)), builder.constant({out_channels})},
      {{"strides", Shape{1, 1}}, {"dilations", Shape{1, 1}}, {"groups", groups}});
}

Generators conv_pool_generators() {
  return {convolution("conv", 12),
          convolution("conv_transpose", 6),
          convolution("quantized_conv", 3),
          pooling("max_pool", 4),
          pooling("average_pool", 4),
          pooling("arg_max_pool", 1),
          {"reduce_mean", global_pooling, 2, "global_pooling"}};
}

}  // namespace hexrun::cli::conform
