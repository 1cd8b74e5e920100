// `quantize`, `dequantize`, `quantized_conv` and `quantized_matmul`.
//
//   quantize(x)   = saturate(round(x / scale) + zero)
//   dequantize(q) = (q - zero) × scale
//
// All four are composites, so a backend with no integer arithmetic computes the same in floats.
#include <cmath>

#include "checks.hpp"

namespace hexrun::base {
namespace {

/// A tensor, with the scale and the zero point that belong to it.
struct QuantizedTypes {
  TensorView x;
  TensorView scale;
  TensorView zero;
};

QuantizedTypes types_of(const Quantize& op, Inputs inputs) {
  return {inputs[op.x()], inputs[op.scale()], inputs[op.zero()]};
}

void check_parameters(const QuantizedTypes& types) {
  const auto& [x, scale, zero] = types;
  require_kind(scale, Kind::kFloat);
  require(!is_float(zero.dtype) && zero.dtype != HXR_BOOL,
          "the zero point must be an integer, but is ", zero);
  require_broadcasts_to(scale.shape(), x.shape());
  require_broadcasts_to(zero.shape(), x.shape());
}

/// Returns the type of the real numbers that a tensor of integers stands for.
TensorView real_type(const QuantizedTypes& types) {
  check_parameters(types);
  require_same_dtype(types.x, types.zero);
  return {types.scale.dtype, types.x.shape()};
}

Types infer_quantize(Node node, Inputs inputs) {
  const QuantizedTypes types = types_of(Quantize(node), inputs);
  check_parameters(types);
  require_same_dtype(types.x, types.scale);
  return {{types.zero.dtype, types.x.copy_shape()}};
}

Types infer_dequantize(Node node, Inputs inputs) {
  return {real_type(types_of(Quantize(node), inputs))};
}

/// A NaN becomes the least integer.
Values lower_quantize(Node node, Builder builder) {
  const Quantize op(node);
  const Term x(builder, op.x());
  const Term zero(builder, op.zero());
  const Term whole = (x / op.scale()).apply("round") + zero.as(x.dtype());
  return {whole.with("equal", whole).select(whole, whole.number(-INFINITY)).as(zero.dtype())};
}

Values lower_dequantize(Node node, Builder builder) {
  const Quantize op(node);
  const auto real = [&](Value integers) { return Term(builder, integers).as(op.scale().dtype()); };
  return {(real(op.x()) - real(op.zero())) * op.scale()};
}

/// Returns the real input and the real weights.
Values dequantized_operands(const Linear& op, Builder builder) {
  return {builder.op("dequantize", {op.x(), op.x_scale(), op.x_zero()}),
          builder.op("dequantize", {op.weights(), op.weight_scale(), op.weight_zero()})};
}

Values lower_quantized_conv(Node node, Builder builder) {
  const Conv conv(node);
  Values operands = dequantized_operands(conv, builder);
  operands.insert(operands.end(), {conv.pads(), conv.bias()});
  return {builder.op("conv", operands, convolution_attributes(conv))};
}

Values lower_quantized_matmul(Node node, Builder builder) {
  return {builder.op("matmul", dequantized_operands(MatMul(node), builder))};
}

}  // namespace

RealOperands real_operands(const Linear& op, Inputs inputs) {
  if (!op.is_quantized()) {
    return {inputs[op.x()], inputs[op.weights()]};
  }
  return {real_type({inputs[op.x()], inputs[op.x_scale()], inputs[op.x_zero()]}),
          real_type({inputs[op.weights()], inputs[op.weight_scale()], inputs[op.weight_zero()]})};
}

Ops quantization_ops() {
  return {
      {.name = op_name(OpKind::kQuantize),
       .inputs = 3,
       .flags = HXR_OP_CONVERTS,
       .infer = infer_quantize,
       .lower = lower_quantize,
       .cost = named_cost},
      {.name = op_name(OpKind::kDequantize),
       .inputs = 3,
       .flags = HXR_OP_FOLDS_LATE | HXR_OP_CONVERTS,
       .infer = infer_dequantize,
       .lower = lower_dequantize,
       .cost = named_cost},
      {.name = op_name(OpKind::kQuantizedConv),
       .inputs = {7, 8},
       .attributes = "strides dilations groups",
       .flags = HXR_OP_HAS_MACS,
       .shape_inputs = input_mask(6),
       .infer = infer_convolution,
       .lower = lower_quantized_conv,
       .cost = convolution_cost},
      {.name = op_name(OpKind::kQuantizedMatMul),
       .inputs = 6,
       .flags = HXR_OP_HAS_MACS,
       .infer = infer_matmul,
       .lower = lower_quantized_matmul,
       .cost = matmul_cost},
  };
}

}  // namespace hexrun::base
