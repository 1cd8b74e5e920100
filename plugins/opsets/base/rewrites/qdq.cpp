// QDQ fusion, and post-training int8 quantisation.
//
// A QDQ model wraps float operators in QuantizeLinear and DequantizeLinear nodes. These rewrites
// fuse the dequantisations into the convolution or the matmul, so that a backend can use an int8
// GEMM:
//
//   conv(dequantize(x, sx, zx), dequantize(w, sw, zw))  =  sx sw Σ (x - zx)(w - zw)
//
// The result is still real: the `quantize` that follows it is for the backend to fuse. When the
// user asks for int8, `quantize_conv_or_matmul` makes the same nodes from a float model. The scheme
// is that of Jacob and others, "Quantization and Training of Neural Networks for Efficient
// Integer-Arithmetic-Only Inference" (2018).
#include <cmath>

#include "common/lowering.hpp"
#include "common/quantized.hpp"
#include "rewrites/rules.hpp"

namespace hexrun::base {
namespace {

/// Returns the output-channel axis of a convolution's or a matmul's weights.
int64_t channel_axis(const Linear& op) { return Conv::matches(op) ? 0 : 1; }

/// Whether the value is a dequantised 8-bit tensor whose scale and zero point are per-tensor, or
/// per-channel along `axis`.
bool is_dequantized_int8(Value value, int64_t axis = -1) {
  if (!is(value.producer(), OpKind::kDequantize)) {
    return false;
  }
  const Quantize dequantize(value.producer());
  const auto varies_along_axis_only = [&](Value parameter) {
    const int64_t own_axis = axis - (value.rank() - parameter.rank());
    const int64_t along = axis >= 0 && own_axis >= 0 ? parameter.shape()[own_axis] : 1;
    return is_known(along) && parameter.type().size() == along;
  };
  return size_of(dequantize.x().dtype()) == 1 && varies_along_axis_only(dequantize.scale()) &&
         varies_along_axis_only(dequantize.zero());
}

/// `operands` are the input's integers, scale and zero point, and then the weights'.
Values add_quantized_op(const Linear& op, Builder builder, Values operands) {
  if (MatMul::matches(op)) {
    return {builder.op("quantized_matmul", operands)};
  }
  const Conv conv(op);
  operands.insert(operands.end(), {conv.pads(), conv.bias()});
  return {builder.op("quantized_conv", operands, convolution_attributes(conv))};
}

/// Returns the integers, the scale and the zero point of constant int8 weights, or nothing. Float
/// weights count too if each is a whole number that fits int8.
Values stored_weights(const Linear& op, Builder builder) {
  const Term weights(builder, op.weights());
  if (is_dequantized_int8(weights, channel_axis(op))) {
    const Values operands = weights.producer().inputs();
    return std::ranges::all_of(operands, &Value::is_constant) ? operands : Values();
  }
  const auto is_byte = [](float x) { return x >= INT8_MIN && x <= INT8_MAX && x == std::trunc(x); };
  if (!weights.is_constant() || weights.dtype() != HXR_F32 ||
      !std::ranges::all_of(weights.load().elements<const float>(), is_byte)) {
    return {};
  }
  return {weights.as(HXR_I8), weights.number(1), builder.scalar(0, HXR_I8)};
}

Values fuse_qdq(Node node, Builder builder) {
  const Linear op(node);
  if (!is_dequantized_int8(op.x()) || (is(node, OpKind::kMatMul) && op.weights().rank() != 2)) {
    return {};
  }
  const Values weights = stored_weights(op, builder);
  Values operands = op.x().producer().inputs();
  operands.insert(operands.end(), weights.begin(), weights.end());
  return weights.empty() ? Values() : add_quantized_op(op, builder, operands);
}

/// transpose(dequantize(w)) becomes dequantize(transpose(w)), which exposes the QDQ pattern.
Values sink_dequantize_past_transpose(Node node, Builder builder) {
  const Node source = Transpose(node).x().producer();
  if (!is(source, OpKind::kDequantize) || !Quantize(source).x().is_constant()) {
    return {};
  }
  Values operands;
  for (const Value operand : source.inputs()) {
    operands.push_back(Term(builder, operand)
                           .unsqueezed(range_of_axes(0, node.output().rank() - operand.rank()))
                           .transposed(node.ints("axes", {})));
  }
  return builder.copy(source, operands);
}

/// ConvInteger and MatMulInteger are lowered to f64, which is exact, and cast to i32. If the model
/// only casts that to f32, they can give f32 directly.
Values drop_i32_round_trip(Node node, Builder builder) {
  Value whole;
  Value exact;
  if (node.output().dtype() != HXR_F32 ||
      !match::inner(whole, match_op(OpKind::kCast, match::any(exact)))(Cast(node).x()) ||
      whole.dtype() != HXR_I32 || exact.dtype() != HXR_F64 || !exact.only_user()) {
    return {};
  }
  const std::optional<Linear> op = as<Linear>(exact.producer());
  if (!op || !op->is_quantized() || op->x_scale().scalar() != 1 ||
      op->weight_scale().scalar() != 1 || op->bias()) {
    return {};
  }
  const Value one = builder.scalar(1, HXR_F32);
  Values operands = op->inputs();
  operands[op->x_scale().index()] = one;
  operands[op->weight_scale().index()] = one;
  return builder.copy(*op, operands);
}

/// Some quantisers add a bias of i32 before that cast. Added after it, the bias exposes the pattern
/// above.
Values add_bias_after_cast(Node node, Builder builder) {
  Value sum;
  Value whole;
  Value bias;
  const auto is_exact_product = [](Value exact) {
    return exact.dtype() == HXR_F64 &&
           is(exact.producer(), OpKind::kQuantizedConv, OpKind::kQuantizedMatMul);
  };
  const auto product = match::inner(whole, match_op(OpKind::kCast, is_exact_product));
  if (node.output().dtype() != HXR_F32 || Cast(node).x().dtype() != HXR_I32 ||
      !match::inner(sum, match_op(OpKind::kAdd, product, match::any(bias)))(Cast(node).x())) {
    return {};
  }
  return {Term(builder, whole).as(HXR_F32) + Term(builder, bias).as(HXR_F32)};
}

/// Dynamic quantisation multiplies an integer product by both scales afterwards. As operands, they
/// cost nothing, and the bias and the activation that follow can be fused too:
///
///   matmul(x, 1, w, 1) × (sx × sw)  =  matmul(x, sx, w, sw)
Values fold_dynamic_scales(Node node, Builder builder) {
  Value product;
  Value x_scale;
  Value weight_scale;
  const auto is_unscaled = [](Value value) {
    const std::optional<Linear> op = as<Linear>(value.producer());
    return op && op->is_quantized() && value.dtype() == HXR_F32 && op->x_scale().scalar() == 1 &&
           op->weight_scale().scalar() == 1 && !op->bias();
  };
  const auto scales = match_op(OpKind::kMul, match::any(x_scale), match::any(weight_scale));
  if (!match_op(OpKind::kMul, match::inner(product, is_unscaled), scales)(node.output())) {
    return {};
  }
  if (x_scale.is_constant()) {
    std::swap(x_scale, weight_scale);
  }
  const Linear op(product.producer());
  const int64_t count = weight_scale.type().size();
  const bool is_per_column = MatMul::matches(op) && op.weights().rank() == 2 &&
                             weight_scale.rank() == 1 && count == op.weights().shape()[1];
  if (x_scale.rank() > 1 || x_scale.type().size() != 1 || !weight_scale.is_constant() ||
      !(is_per_column || (count == 1 && weight_scale.rank() <= 1))) {
    return {};
  }
  Values operands = op.inputs();
  operands[op.x_scale().index()] = x_scale;
  operands[op.weight_scale().index()] = weight_scale;
  return builder.copy(op, operands);
}

const double* calibrated_range(Value x) {
  const bool is_reshaped = x.producer() && x.producer().has_flag(HXR_OP_ALIASES_INPUT);
  return x.get()->range == nullptr && is_reshaped ? calibrated_range(first_input(x.producer()))
                                                  : x.get()->range;
}

/// Quantises to u8: statically if the tensor has a calibrated range, and otherwise dynamically, by
/// the range that each run measures.
Values quantized_input(const Term& x, Builder builder) {
  const double* range = calibrated_range(x);
  const auto measured = [&](const char* op) {
    return x.reduced(op, range_of_axes(0, x.rank()), false);
  };
  const auto [scale, zero] =
      range != nullptr ? spanning(builder, x.number(range[0]), x.number(range[1]))
                       : spanning(builder, measured("reduce_min"), measured("reduce_max"));
  return {builder.op("quantize", {x, scale, zero}), scale, zero};
}

/// Quantises to i8, symmetrically, with a scale for each output channel.
Values quantized_weights(const Term& weights, int64_t axis, Builder builder) {
  Shape others = range_of_axes(0, weights.rank());
  others.erase(others.begin() + axis);
  const Term scale = (weights.apply("abs").reduced("reduce_max", others) / 127).with("max", 1e-30);
  const Value zero = builder.scalar(0, HXR_I8);
  return {builder.op("quantize", {weights, scale, zero}), scale, zero};
}

}  // namespace

Rules qdq_rules() {
  return {{OpKind::kConv, fuse_qdq},
          {OpKind::kMatMul, fuse_qdq},
          {OpKind::kTranspose, sink_dequantize_past_transpose},
          {OpKind::kCast, drop_i32_round_trip},
          {OpKind::kCast, add_bias_after_cast},
          {OpKind::kMul, fold_dynamic_scales}};
}

// Layers with a small K, such as depthwise and first layers, stay in floats: they would gain little
// time, and lose the most accuracy.
Values quantize_conv_or_matmul(Node node, Builder builder) {
  constexpr int64_t kSmallestK = 32;
  if (Values blocks = quantize_in_blocks(node, builder); !blocks.empty()) {
    return blocks;
  }
  if (!is(node, OpKind::kConv, OpKind::kMatMul)) {
    return {};
  }
  const Linear op(node);
  const Term weights(builder, op.weights());
  if ((MatMul::matches(op) && weights.rank() != 2) || !weights.is_constant() ||
      weights.dtype() != HXR_F32 || weights.type().size() == 0 ||
      weights.type().size() < kSmallestK * weights.shape()[channel_axis(op)] ||
      (is(node, OpKind::kConv) && weights.shape()[1] == 1) ||
      !std::ranges::all_of(weights.load().elements<const float>(),
                           [](float x) { return std::isfinite(x); })) {
    return {};
  }
  Values operands = quantized_input({builder, op.x()}, builder);
  std::ranges::copy(quantized_weights(weights, channel_axis(op), builder),
                    std::back_inserter(operands));
  return add_quantized_op(op, builder, operands);
}

}  // namespace hexrun::base
