// Cases of the op set `int8`. Each is written as a QDQ model has it, from bytes to bytes, and the
// host turns it into the whole operator for a device that asks for that.
#include <cmath>

#include "conform/generators/generators.hpp"

namespace hexrun::cli::conform {
namespace {

/// The scales have no simple ratios, so that few results lie just between two steps.
class Grid {
 public:
  /// The reals from about -reach to reach fit.
  Grid(CaseBuilder& builder, hxr_dtype dtype, double reach)
      : builder_(builder),
        bytes_{dtype, dtype == HXR_I8 ? -128.0 : 0, dtype == HXR_I8 ? 127.0 : 255},
        scale_(builder.scalar(reach / 128 *
                              std::sqrt(static_cast<double>(builder.pick(701, 1399)) / 1000))),
        zero_(builder.scalar(bytes_.least + static_cast<double>(builder.pick(100, 156)), dtype)) {}

  Name input(const Shape& shape) const { return real(builder_.strided_input(shape, bytes_)); }
  Name real(const Name& integers) const {
    return builder_.op("dequantize", {integers, scale_, zero_});
  }
  Name integers(const Name& real) const { return builder_.op("quantize", {real, scale_, zero_}); }

 private:
  CaseBuilder& builder_;
  ValueRange bytes_;
  Name scale_;
  Name zero_;
};

/// Weights that keep a sum of that many terms near 1. Most have a scale for each channel.
Name byte_weights(CaseBuilder& builder, const Shape& shape, const Shape& of_scales, int64_t terms) {
  const double scale = weight_range(terms).greatest / 127;
  return builder.op("dequantize", {builder.constant(shape, {HXR_I8, -127, 127}),
                                   builder.constant(builder.chance(0.7) ? of_scales : Shape(),
                                                    {HXR_F32, scale / 2, scale}),
                                   builder.scalar(0, HXR_I8)});
}

Shape image_shape(CaseBuilder& builder, int64_t channels) {
  return {builder.extent(1, 2), channels, builder.extent(5, 14), builder.extent(5, 14)};
}

Name byte_conv(CaseBuilder& builder, hxr_dtype dtype) {
  const bool is_depthwise = builder.chance(0.25);
  const int64_t groups = is_depthwise ? builder.channels(33) : builder.one_of({1, 1, 1, 2});
  const int64_t inputs = is_depthwise ? 1 : builder.channels(33);
  const int64_t outputs = groups * (is_depthwise ? builder.pick(1, 2) : builder.channels(33));
  const Shape shape{outputs, inputs, builder.pick(1, 3), builder.pick(1, 3)};
  Shape pads;
  for (size_t side = 0; side < 4; ++side) {
    pads.push_back(builder.pick(0, shape[2 + side % 2] - 1));
  }
  const Name x = Grid(builder, dtype, 1).input(image_shape(builder, groups * inputs));
  return builder.op(
      "conv",
      {x, byte_weights(builder, shape, {outputs, 1, 1, 1}, inputs * shape[2] * shape[3]),
       builder.ints(pads), builder.constant({outputs})},
      {{"strides", Shape{builder.pick(1, 2), builder.pick(1, 2)}},
       {"dilations", Shape{builder.pick(1, 2), builder.pick(1, 2)}},
       {"groups", groups}});
}

Name byte_matmul(CaseBuilder& builder, hxr_dtype dtype) {
  const int64_t k = builder.channels(515);
  const int64_t n = builder.channels(130);
  const Name x = Grid(builder, dtype, 1).input({builder.extent(1, 20), k});
  const Name product = builder.op("matmul", {x, byte_weights(builder, {k, n}, {n}, k)});
  return builder.chance(0.7) ? builder.op("add", {product, builder.constant({n})}) : product;
}

using Body = std::function<Name(CaseBuilder&, hxr_dtype)>;

Body byte_binary(const std::string& op) {
  return [=](CaseBuilder& builder, hxr_dtype dtype) {
    const Shape shape = builder.shape(1);
    const Name a = Grid(builder, dtype, 1).input(shape);
    return builder.op(op, {a, Grid(builder, dtype, 0.6).input(builder.broadcastable_to(shape))});
  };
}

Body byte_pooling(const std::string& op) {
  return [=](CaseBuilder& builder, hxr_dtype dtype) {
    const Name x = Grid(builder, dtype, 1).input(image_shape(builder, builder.channels(33)));
    if (op == "reduce_mean") {
      return builder.op(op, {x}, {{"axes", Shape{2, 3}}, {"keep_dims", builder.chance(0.5)}});
    }
    const int64_t pad = builder.pick(0, 1);
    sdk::Attributes attributes{{"window", Shape{builder.pick(2, 3), builder.pick(2, 3)}},
                               {"strides", Shape{builder.pick(1, 2), builder.pick(1, 2)}},
                               {"dilations", Shape{1, 1}},
                               {"ceil_mode", builder.chance(0.3)}};
    if (op == "average_pool") {
      attributes.emplace_back("count_pads", builder.chance(0.5));
    }
    return builder.op(op, {x, builder.ints(Shape(4, pad))}, attributes);
  };
}

Name byte_concat(CaseBuilder& builder, hxr_dtype dtype) {
  Shape shape = image_shape(builder, builder.channels(17));
  const Name first = Grid(builder, dtype, 1).input(shape);
  shape[1] = builder.channels(17);
  return builder.op("concat", {first, Grid(builder, dtype, 1).input(shape)}, {{"axis", 1}});
}

Name byte_softmax(CaseBuilder& builder, hxr_dtype dtype) {
  const Name x = Grid(builder, dtype, 6).input({builder.extent(1, 20), builder.channels(33)});
  return builder.op("softmax", {x}, {{"axis", 1}});
}

Name byte_resize(CaseBuilder& builder, hxr_dtype dtype) {
  const Name x = Grid(builder, dtype, 1).input(image_shape(builder, builder.channels(17)));
  return builder.op("resize", {x, builder.constant({2}, {HXR_F32, 2, 2})},
                    {{"axes", Shape{2, 3}},
                     {"mode", builder.one_of({"nearest", "linear"})},
                     {"coordinates", "asymmetric"},
                     {"rounding", "floor"},
                     {"cubic_a", -0.75}});
}

/// The output's grid is at times too narrow for the results, which must then saturate.
Generator quantized(const std::string& op, const Body& body, int weight = 1) {
  const auto write = [=](CaseBuilder& builder) {
    builder.is_quantized = true;
    const auto dtype = builder.one_of({HXR_U8, HXR_I8});
    Name y = body(builder, dtype);
    if (!base::activation_kind(op) && builder.chance(0.4)) {
      y = builder.chance(0.5) ? builder.op("relu", {y})
                              : builder.op("clamp", {y}, {{"min", -0.3}, {"max", 0.55}});
    }
    return Grid(builder, dtype, builder.one_of({0.5, 1.5})).integers(y);
  };
  return {text("int8.", op), write, weight, text("int8_", op)};
}

}  // namespace

Generators int8_generators() {
  Generators all{quantized("conv", byte_conv, 3), quantized("matmul", byte_matmul, 2),
                 quantized("concat", byte_concat), quantized("softmax", byte_softmax),
                 quantized("resize", byte_resize)};
  for (const char* op : {"add", "sub", "mul", "max", "min"}) {
    all.push_back(quantized(op, byte_binary(op)));
  }
  for (const char* op : {"max_pool", "average_pool", "reduce_mean"}) {
    all.push_back(quantized(op, byte_pooling(op)));
  }
  for (const base::ActivationInfo& activation : base::kActivations) {
    all.push_back(quantized(activation.name, [&activation](CaseBuilder& builder, hxr_dtype dtype) {
      return builder.activation(activation, Grid(builder, dtype, 2).input(builder.shape(1)));
    }));
  }
  return all;
}

}  // namespace hexrun::cli::conform
