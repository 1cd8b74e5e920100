// Cases of the blocks that networks are made of, which backends fuse. Any intermediate tensor may
// be an output too, and must then keep its value.
#include "conform/generators/generators.hpp"

namespace hexrun::cli::conform {
namespace {

Name maybe_output(CaseBuilder& builder, const Name& inner) {
  if (builder.chance(0.2)) {
    builder.output(inner);
  }
  return inner;
}

Shape nchw_shape(CaseBuilder& builder, int64_t channels) {
  return {builder.extent(1, 2), channels, builder.extent(1, 20), builder.extent(1, 20)};
}

Name activated(CaseBuilder& builder, const Name& x) {
  std::vector<base::ActivationInfo> rectifiers;
  std::ranges::copy_if(base::kActivations, std::back_inserter(rectifiers),
                       &base::ActivationInfo::is_rectifier);
  const Name input = maybe_output(builder, x);
  const int64_t choice = builder.pick(0, std::ssize(rectifiers) - 1);
  return maybe_output(builder, builder.activation(rectifiers[choice], input));
}

/// An inverted residual block, as in MobileNetV2.
Name residual(CaseBuilder& builder) {
  const int64_t outer = builder.channels(65);
  const int64_t inner = builder.channels(100);
  const Name x = builder.input(nchw_shape(builder, outer));
  Name y = activated(builder, same_size_conv(builder, x, outer, inner));
  y = activated(builder, same_size_conv(builder, y, inner, inner, builder.chance(0.5) ? inner : 1));
  y = maybe_output(builder, same_size_conv(builder, y, inner, outer));
  return activated(
      builder,
      builder.op("add", {y, builder.chance(0.5) ? x : same_size_conv(builder, x, outer, outer)}));
}

/// A layer whose result is [batch, channels, ...], or [rows, channels] if it is a matmul.
Name layer_of(CaseBuilder& builder, const std::string& op, const Shape& result, double reach = 1) {
  Shape shape = result;
  shape[1] = builder.channels(33);
  const Name x = builder.input(shape, {HXR_F32, -reach, reach});
  return op == "conv"
             ? same_size_conv(builder, x, shape[1], result[1])
             : builder.op("matmul",
                          {x, builder.constant({shape[1], result[1]}, weight_range(shape[1]))});
}

Shape result_shape(CaseBuilder& builder, const std::string& op) {
  const int64_t channels = builder.channels(33);
  return op == "conv" ? nchw_shape(builder, channels) : Shape{builder.extent(1, 40), channels};
}

/// Either term of the sum may be the one that is repeated, along any axes.
Generator broadcast_residual(const std::string& op) {
  const auto write = [=](CaseBuilder& builder) {
    const Shape whole = result_shape(builder, op);
    const bool repeats_layer = builder.chance(0.25);
    Shape part = whole;
    for (size_t axis = 0; axis < part.size(); ++axis) {
      part[axis] = builder.chance(0.5) && !(repeats_layer && axis == 1) ? 1 : part[axis];
    }
    const Name y = layer_of(builder, op, repeats_layer ? part : whole);
    const Name skip = builder.input(repeats_layer ? whole : part);
    return activated(builder,
                     builder.op("add", builder.chance(0.5) ? Names{y, skip} : Names{skip, y}));
  };
  return {op, write, 1, text(op, "_broadcast_residual")};
}

/// A fused activation must treat large values, infinities and NaN as it does alone. Those come from
/// the residual, since how far they spread within a convolution depends on its algorithm.
Generator extreme_epilogue(const std::string& op) {
  const auto write = [=](CaseBuilder& builder) {
    const Shape shape = result_shape(builder, op);
    const Name y = layer_of(builder, op, shape, 8);
    const Name sum =
        builder.op("add", {y, builder.input(shape, {HXR_F32, -8, 8, builder.chance(0.7)})});
    return builder.chance(0.6) ? builder.op("relu", {sum}) : activated(builder, sum);
  };
  return {op, write, 1, text(op, "_extreme_epilogue")};
}

/// A squeeze-and-excitation block.
Name excitation(CaseBuilder& builder) {
  const int64_t channels = builder.channels(65);
  const Name x = activated(
      builder, same_size_conv(builder, builder.input(nchw_shape(builder, 3)), 3, channels));
  const Name mean = maybe_output(
      builder, builder.op("reduce_mean", {x}, {{"axes", Shape{2, 3}}, {"keep_dims", 1}}));
  const Name gate = builder.op("sigmoid", {same_size_conv(builder, mean, channels, channels)});
  return builder.op("mul", {maybe_output(builder, gate), x});
}

/// Splits, branches and concatenations, one of them within another.
Name branches(CaseBuilder& builder) {
  const int64_t half = builder.channels(33);
  const Name x = activated(
      builder, same_size_conv(builder, builder.input(nchw_shape(builder, 4)), 4, 2 * half));
  const Names parts = builder.multi_output_op(2, "split", {x}, {{"axis", 1}});
  const Name first = activated(builder, same_size_conv(builder, parts[1], half, half));
  const Name second =
      maybe_output(builder, builder.op("add", {first, same_size_conv(builder, first, half, half)}));
  const Name inner = maybe_output(builder, builder.op("concat", {first, second}, {{"axis", 1}}));
  const Name whole = maybe_output(
      builder, builder.op("concat", {parts[0], inner, builder.chance(0.5) ? first : parts[1]},
                          {{"axis", 1}}));
  return builder.op("flatten", {same_size_conv(builder, whole, 4 * half, builder.channels(33))},
                    {{"axis", 2}});
}

/// One level of a feature pyramid.
Name pyramid(CaseBuilder& builder) {
  const int64_t channels = builder.channels(33);
  const Shape coarse = nchw_shape(builder, channels);
  const Name fine = builder.input({coarse[0], 3, 2 * coarse[2], 2 * coarse[3]});
  const Name grown = builder.op("resize",
                                {same_size_conv(builder, builder.input(coarse), channels, channels),
                                 builder.constant({2}, {HXR_F32, 2, 2})},
                                {{"axes", Shape{2, 3}},
                                 {"mode", builder.one_of({"nearest", "linear"})},
                                 {"coordinates", "asymmetric"},
                                 {"rounding", "floor"},
                                 {"cubic_a", -0.75}});
  return activated(
      builder,
      builder.op("add", {maybe_output(builder, grown),
                         maybe_output(builder, same_size_conv(builder, fine, 3, channels))}));
}

/// A pooling between two layers, which a device that rounds may take where it declines one alone.
Generator between_layers(const std::string& op, const char* name) {
  const auto write = [=](CaseBuilder& builder) {
    const int64_t channels = builder.channels(33);
    const Name x = builder.op(
        "relu", {same_size_conv(builder, builder.input(nchw_shape(builder, 4)), 4, channels)});
    const int64_t stride = builder.pick(1, 2);
    sdk::Attributes attributes{
        {"window", Shape{3, 3}}, {"strides", Shape{stride, stride}}, {"dilations", Shape{1, 1}}};
    if (op == "average_pool") {
      attributes.emplace_back("count_pads", 1);
    }
    const Name pooled =
        builder.op(op, {maybe_output(builder, x), builder.ints({1, 1, 1, 1})}, attributes);
    return same_size_conv(builder, maybe_output(builder, pooled), channels, builder.channels(33));
  };
  return {op, write, 1, name};
}

/// Multi-head self-attention as exporters write it, with a residual and a layer norm.
Name transformer(CaseBuilder& builder) {
  const int64_t heads = builder.pick(1, 3);
  const int64_t width = heads * builder.channels(33);
  const Name x = builder.input({builder.pick(1, 2), 1 + builder.extent(0, 40), width});
  const auto dense = [&](const Name& input) {
    const Name projection = maybe_output(
        builder,
        builder.op("matmul", {input, builder.constant({width, width}, {HXR_F32, -0.2, 0.2})}));
    return builder.op("add", {projection, builder.constant({width})});
  };
  const auto by_head = [&](const Shape& axes) {
    return builder.op("transpose",
                      {builder.op("reshape", {dense(x), builder.ints({0, 0, heads, -1})})},
                      {{"axes", axes}});
  };
  const Name scores =
      maybe_output(builder, builder.op("matmul", {by_head({0, 2, 1, 3}), by_head({0, 2, 3, 1})}));
  const Name probabilities = maybe_output(
      builder,
      builder.op("softmax", {builder.op("mul", {scores, builder.scalar(0.25)})}, {{"axis", 3}}));
  const Name mixed =
      builder.op("transpose", {builder.op("matmul", {probabilities, by_head({0, 2, 1, 3})})},
                 {{"axes", Shape{0, 2, 1, 3}}});
  const Name sum = maybe_output(
      builder,
      builder.op("add", {x, dense(builder.op("reshape", {mixed, builder.ints({0, 0, -1})}))}));
  return activated(builder,
                   dense(builder.op("layer_norm", {sum}, {{"axes", Shape{2}}, {"epsilon", 1e-2}})));
}

}  // namespace

Generators fusion_pattern_generators() {
  return {{"conv", residual, 3, "residual"},
          broadcast_residual("conv"),
          broadcast_residual("matmul"),
          extreme_epilogue("conv"),
          extreme_epilogue("matmul"),
          {"conv", excitation, 2, "excitation"},
          {"conv", branches, 3, "branches"},
          {"conv", pyramid, 2, "pyramid"},
          between_layers("max_pool", "maximum_between_layers"),
          between_layers("average_pool", "average_between_layers"),
          {"matmul", transformer, 2, "transformer"}};
}

}  // namespace hexrun::cli::conform
