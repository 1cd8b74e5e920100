// `quantize`, `dequantize`, `quantized_conv` and `quantized_matmul`.
//
//   quantize(x)   = saturate(round(x / scale) + zero)
//   dequantize(q) = (q - zero) × scale
//
// All four are composites, so a backend with no integer arithmetic computes the same in floats.
#include <cmath>

#include "checks.hpp"
#include "common/quantized.hpp"

namespace hexrun::base {
namespace {

/// Checks the scale and the zero that follow input `first`.
void check_parameters(Inputs inputs, size_t first) {
  const TensorView zero = inputs[first + 2];
  require_kind(inputs[first + 1], Kind::kFloat);
  require(!is_float(zero.dtype) && zero.dtype != HXR_BOOL, "the zero point must be an integer, but is ", zero);
  require_broadcasts_to(inputs[first + 1].shape(), inputs[first].shape());
  require_broadcasts_to(zero.shape(), inputs[first].shape());
}

/// The type of the real numbers that input `first` stands for.
TensorView real_type(Inputs inputs, size_t first) {
  check_parameters(inputs, first);
  require_same_dtype(inputs[first], inputs[first + 2]);
  return {inputs[first + 1].dtype, inputs[first].shape()};
}

Types infer_quantize(Node /*node*/, Inputs inputs) {
  check_parameters(inputs, 0);
  require_same_dtype(inputs[0], inputs[1]);
  return {{inputs[2].dtype, inputs[0].copy_shape()}};
}

/// A NaN becomes the least integer.
Values lower_quantize(Node node, Builder builder) {
  const Term x(builder, node.input(0));
  const Term zero(builder, node.input(2));
  const Term whole = (x / node.input(1)).apply("round") + zero.as(x.dtype());
  return {whole.with("equal", whole).select(whole, whole.number(-INFINITY)).as(zero.dtype())};
}

Values lower_dequantize(Node node, Builder builder) {
  const Value scale = node.input(1);
  const auto real = [&](size_t index) {
    return Term(builder, node.input(index)).as(scale.dtype());
  };
  return {(real(0) - real(2)) * scale};
}

Value dequantized(Node node, Builder builder, size_t first) {
  return builder.op("dequantize",
                    {node.input(first), node.input(first + 1), node.input(first + 2)});
}

Values lower_quantized_conv(Node node, Builder builder) {
  return {builder.op(
      "conv",
      {dequantized(node, builder, kQuantizedInput), dequantized(node, builder, kQuantizedWeights),
       node.input(kQuantizedPads), node.input(kQuantizedBias)},
      convolution_attributes(node))};
}

Values lower_quantized_matmul(Node node, Builder builder) {
  return {builder.op("matmul", {dequantized(node, builder, kQuantizedInput),
                                dequantized(node, builder, kQuantizedWeights)})};
}

/// The inputs that the plain operator would have.
class RealInputs {
 public:
  explicit RealInputs(Inputs inputs)
      : tensors_{real_type(inputs, kQuantizedInput), real_type(inputs, kQuantizedWeights)} {
    for (const size_t i : {kQuantizedPads, kQuantizedBias}) {
      if (inputs.has(i)) {
        tensors_[i - kQuantizedPads + 2] = inputs[i];
      }
    }
    std::ranges::transform(tensors_, pointers_.begin(),
                           [](const TensorView& one) { return one.has_rank() ? &one : nullptr; });
  }

  Inputs get() const { return {pointers_.data(), pointers_.size()}; }

 private:
  std::array<TensorView, 4> tensors_;
  std::array<const hxr_tensor*, 4> pointers_{};
};

template <Types (*Infer)(Node, Inputs), Cost (*Count)(Node, Inputs, const TensorView&)>
Op quantized_op(Op op) {
  op.flags = HXR_OP_HAS_MACS;
  op.infer = [](Node node, Inputs inputs) { return Infer(node, RealInputs(inputs).get()); };
  op.cost = [](Node node, Inputs inputs, const TensorView& output) {
    return Count(node, RealInputs(inputs).get(), output);
  };
  return op;
}

}  // namespace

Ops quantization_ops() {
  return {
      {.name = "quantize",
       .inputs = 3,
       .infer = infer_quantize,
       .lower = lower_quantize,
       .cost = named_cost},
      {.name = "dequantize",
       .inputs = 3,
       .flags = HXR_OP_FOLDS_LATE,
       .infer = [](Node, Inputs inputs) { return Types{real_type(inputs, 0)}; },
       .lower = lower_dequantize,
       .cost = named_cost},
      quantized_op<infer_convolution, convolution_cost>({.name = "quantized_conv",
                                                    .inputs = {7, 8},
                                                    .attributes = "strides dilations groups",
                                                    .shape_inputs = input_mask(+kQuantizedPads),
                                                    .lower = lower_quantized_conv}),
      quantized_op<infer_matmul, matmul_cost>(
          {.name = "quantized_matmul", .inputs = 6, .lower = lower_quantized_matmul}),
  };
}

}  // namespace hexrun::base
