// ONNX's quantised operators: QuantizeLinear, DequantizeLinear, QLinearConv, MatMulInteger and so
// on.
//
// The QLinear operators are lowered to the QDQ form, which dequantises, computes in floats and
// quantises. The QDQ rewrites of `base` then find the convolutions and matmuls that can run on
// integers.
#include "common/onnx_dtype.hpp"
#include "common/quantized.hpp"
#include "operands.hpp"

namespace hexrun::onnx {
namespace {

/// A node whose quantised operands are each followed by their scale and zero point.
class QuantizedNode {
 public:
  QuantizedNode(Node node, Builder builder) : node_(node), builder_(builder) {}

  /// Dequantises input `first`. A scale or a zero point that is a list lies along `axis`.
  Term real(size_t first, int64_t axis = 0) const;

  /// Quantises a result by the scale at input `scale`, and the zero point after it. With no zero
  /// point, it takes the type `otherwise`.
  Term stored(const Term& result, size_t scale, hxr_dtype otherwise) const;

  /// Dequantises an int32 bias, whose scale is the input's scale times the weights' scale.
  Term bias(size_t index, size_t input_scale, size_t weight_scale) const;

  /// Returns input `index`, a scale or a zero point, in a shape that broadcasts to `x`.
  Term parameter(size_t index, const Term& x, int64_t axis) const;

  /// Works like `parameter` for a zero point, which is a 0 of type `otherwise` if it is left out.
  Term zero(size_t index, const Term& x, int64_t axis, hxr_dtype otherwise) const;

 private:
  Node node_;
  Builder builder_;
};

hxr_dtype output_dtype(Node node, hxr_dtype otherwise) {
  return node.flag("output_dtype") ? from_onnx_dtype(node.integer("output_dtype")) : otherwise;
}

/// Scales of 16 bits are applied in single precision.
Term widened(const Term& scale) { return size_of(scale.dtype()) < 4 ? scale.as(HXR_F32) : scale; }

/// Gives each block an axis of its own, along which its scale is broadcast. `base` finds weights in
/// this form, and keeps them packed.
Term dequantized_blocks(Node node, Builder builder) {
  const Term x(builder, node.input(0));
  const int64_t axis = axis_of(node, 1);
  const int64_t extent = x.shape()[axis];
  const int64_t block = std::min(node.integer("block_size"), extent);
  const int64_t count = (extent + block - 1) / block;
  const auto with_axis = [&](const Term& tensor, const Shape& extents) {
    return tensor.reshaped({x.extents(0, axis), x.list(extents), x.extents(axis + 1, x.rank())});
  };
  const auto parameter = [&](size_t index) {
    const Term given(builder, node.input(index));
    return given.type().size() == 1 ? given.as_scalar() : with_axis(given, {count, 1});
  };
  const int64_t missing = count * block - extent;
  const Term whole = missing > 0 ? x.padded(axis, x.count(0), x.count(missing)) : x;
  const Value real =
      builder.op("dequantize", {with_axis(whole, {count, block}), widened(parameter(1)),
                                node.input(2) ? parameter(2) : x.number(0)});
  const Term joined = with_axis({builder, real}, {count * block});
  return missing > 0 ? joined.sliced(axis, 0, extent) : joined;
}

Values lower_dynamic_quantize(Node node, Builder builder) {
  const Term x(builder, node.input(0));
  const Shape axes = range_of_axes(0, x.rank());
  const auto [scale, zero] = base::spanning(builder, x.reduced("reduce_min", axes, false),
                                            x.reduced("reduce_max", axes, false));
  return {builder.op("quantize", {x, scale, zero}), scale, zero};
}

Values lower_qlinear_conv(Node node, Builder builder) {
  const QuantizedNode quantized(node, builder);
  const Value bias = node.input(8) ? Value(quantized.bias(8, 1, 4)) : Value();
  return {quantized.stored(convolve(node, builder, quantized.real(0, 1), quantized.real(3), bias),
                           6, HXR_U8)};
}

/// Parameters are for each row of the left matrix, and each column of the right.
Values lower_qlinear_matmul(Node node, Builder builder) {
  const QuantizedNode quantized(node, builder);
  const Value product = base::matmul(builder, quantized.real(0, -2), quantized.real(3, -1));
  return {quantized.stored({builder, product}, 6, HXR_U8)};
}

/// Returns input `index` minus its zero point, in f64, in which sums of 8-bit products are exact.
Value centred(Node node, Builder builder, size_t index, int64_t axis) {
  const Term x(builder, node.input(index));
  const Term zero = QuantizedNode(node, builder).zero(index + 2, x, axis, x.dtype());
  return builder.op("dequantize", {x, builder.scalar(1, HXR_F64), zero});
}

Values lower_conv_integer(Node node, Builder builder) {
  return {convolve(node, builder, centred(node, builder, 0, 1), centred(node, builder, 1, 0), {})
              .as(HXR_I32)};
}

Values lower_matmul_integer(Node node, Builder builder) {
  const Value product =
      base::matmul(builder, centred(node, builder, 0, -2), centred(node, builder, 1, -1));
  return {cast(builder, product, HXR_I32)};
}

Term QuantizedNode::parameter(size_t index, const Term& x, int64_t axis) const {
  require(static_cast<bool>(node_.input(index)), "input ", index,
          " is a scale or a zero point that the operator needs, but is left out");
  const Term given(builder_, node_.input(index));
  if (given.type().size() == 1 || (!given.type().has_shape() && axis >= x.rank())) {
    return given.as_scalar();
  }
  axis = sdk::normalize_axis(axis, x.rank());
  if (const int64_t block = node_.integer("block_size", 0); block > 0) {
    const Term size(builder_, builder_.ints({block}));
    const Term count = (x.extent(axis) + size - 1) / size;
    return given.reshaped({x.extents(0, axis), count, x.extents(axis + 1, x.rank())})
        .with("gather", x.positions(axis) / size, {{"axis", axis}});
  }
  return given.rank() == 1 ? given.unsqueezed(range_of_axes(1, x.rank() - axis)) : given;
}

Term QuantizedNode::zero(size_t index, const Term& x, int64_t axis, hxr_dtype otherwise) const {
  return node_.input(index) ? parameter(index, x, axis)
                            : Term(builder_, builder_.scalar(0, otherwise));
}

Term QuantizedNode::real(size_t first, int64_t axis) const {
  require(static_cast<bool>(node_.input(first)), "input ", first,
          " is a quantised tensor that the operator needs, but is left out");
  const Term x(builder_, node_.input(first));
  return {builder_, builder_.op("dequantize", {x, widened(parameter(first + 1, x, axis)),
                                               zero(first + 2, x, axis, x.dtype())})};
}

Term QuantizedNode::stored(const Term& result, size_t scale, hxr_dtype otherwise) const {
  const int64_t axis = node_.op() == "QuantizeLinear" ? node_.integer("axis", 1) : 1;
  const Term step = widened(parameter(scale, result, axis));
  return {builder_, builder_.op("quantize", {result.as(step.dtype()), step,
                                             zero(scale + 1, result, axis, otherwise)})};
}

Term QuantizedNode::bias(size_t index, size_t input_scale, size_t weight_scale) const {
  const Term unit =
      Term(builder_, node_.input(input_scale)).as_scalar() * node_.input(weight_scale);
  return Term(builder_, node_.input(index)).as(unit.dtype()) * unit;
}

/// `saturate` applies only to the 8-bit floats, which are refused.
Values lower_quantize_linear(Node node, Builder builder) {
  supported_if(node.integer("precision", 0) <= 1,
               "attribute 'precision' is implemented only for 1 (f32), but is ",
               node.integer("precision", 0));
  return {
      QuantizedNode(node, builder).stored({builder, node.input(0)}, 1, output_dtype(node, HXR_U8))};
}

Values lower_dequantize_linear(Node node, Builder builder) {
  const bool has_blocks = node.integer("block_size", 0) > 0 && node.input(0).rank() > 0 &&
                          node.input(0).type().size() > 1 && node.input(1).type().size() != 1;
  const Term real = has_blocks ? dequantized_blocks(node, builder)
                               : QuantizedNode(node, builder).real(0, node.integer("axis", 1));
  return {real.as(output_dtype(node, node.input(1).dtype()))};
}

}  // namespace

Ops quantization_ops() {
  const char* window = "auto_pad dilations group kernel_shape pads strides";
  return {
      {.name = "QuantizeLinear",
       .since = 10,
       .inputs = {2, 3},
       .attributes = "axis block_size output_dtype precision saturate",
       .lower = lower_quantize_linear},
      {.name = "DequantizeLinear",
       .since = 10,
       .inputs = {2, 3},
       .attributes = "axis block_size output_dtype",
       .lower = lower_dequantize_linear},
      {.name = "DynamicQuantizeLinear", .since = 11, .outputs = 3, .lower = lower_dynamic_quantize},
      {.name = "QLinearConv",
       .since = 10,
       .inputs = {8, 9},
       .attributes = window,
       .lower = lower_qlinear_conv},
      {.name = "QLinearMatMul", .since = 10, .inputs = 8, .lower = lower_qlinear_matmul},
      {.name = "ConvInteger",
       .since = 10,
       .inputs = {2, 4},
       .attributes = window,
       .lower = lower_conv_integer},
      {.name = "MatMulInteger", .since = 10, .inputs = {2, 4}, .lower = lower_matmul_integer},
  };
}

}  // namespace hexrun::onnx
