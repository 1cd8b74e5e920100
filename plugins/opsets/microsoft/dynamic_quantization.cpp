// The operators of dynamically quantised models, whose weights have 8 bits and whose results are
// floats. The matmuls are lowered to the QDQ form, which `base` rewrites to `quantized_matmul`.
#include "operands.hpp"

namespace hexrun::microsoft {
namespace {

Values lower_dynamic_matmul(Node node, Builder builder) {
  const Values a =
      builder.node({"DynamicQuantizeLinear", {node.input(0)}, {}, 3, "onnx", kOnnxOpset});
  const Term b = dequantized(builder, node.input(1), node.input(2), node.input(3));
  const Value product = base::matmul(builder, dequantized(builder, a[0], a[1], a[2]), b);
  return {plus_bias({builder, product}, node, 4)};
}

/// The optimiser takes the two scales from a product, in either order. So a scale of A that is not
/// one number is broadcast to the result.
Values lower_integer_matmul(Node node, Builder builder) {
  const Term scale = Term(builder, node.input(2)).as(HXR_F32);
  const bool is_single = scale.type().size() == 1;
  const Value zero = node.input(4) ? Term(builder, node.input(4)).as_scalar() : Value();
  const Term a = dequantized(builder, node.input(0), is_single ? scale : scale.number(1), zero);
  const Term b =
      dequantized(builder, node.input(1), Term(builder, node.input(3)).as(HXR_F32), node.input(5));
  const Term product(builder, base::matmul(builder, a, b));
  return {plus_bias((is_single ? product : product * scale).as(node.input(2).dtype()), node, 6)};
}

/// The weights are [directions, inputs, 4 × hidden], which is the transpose of ONNX's. They have a
/// scale and a zero point for each direction, or for each of its columns.
Term lstm_weights(Node node, Builder builder, size_t index, size_t scale, const std::string& name) {
  const auto parameter = [&](size_t at, const char* suffix) {
    const Value given = node.input(at);
    require(given && (given.rank() == 1 || given.rank() == 2), "input '", name, suffix,
            "' must be given, and have rank 1 or 2");
    return Term(builder, given).unsqueezed(given.rank() == 1 ? Shape{1, 2} : Shape{1});
  };
  return dequantized(builder, input_of_rank(node, builder, index, name, 3),
                     parameter(scale, "_scale"), parameter(scale + 1, "_zero_point"))
      .transposed({0, 2, 1});
}

/// The inputs and the states stay floats, where ONNX Runtime rounds them to 8 bits at each step.
Values lower_dynamic_lstm(Node node, Builder builder) {
  Values operands = node.inputs();
  operands.resize(8);
  operands[1] = lstm_weights(node, builder, 1, 8, "W");
  operands[2] = lstm_weights(node, builder, 2, 10, "R");
  return builder.node({"LSTM", operands, attributes_except(node, {}), 3, "onnx", kOnnxOpset});
}

}  // namespace

Ops dynamic_quantization_ops() {
  return {
      {.name = "DynamicQuantizeMatMul", .inputs = {3, 5}, .lower = lower_dynamic_matmul},
      {.name = "MatMulIntegerToFloat", .inputs = {4, 7}, .lower = lower_integer_matmul},
      {.name = "DynamicQuantizeLSTM",
       .inputs = {3, 12},
       .outputs = {1, 3},
       .attributes =
           "activation_alpha activation_beta activations clip direction hidden_size input_forget",
       .lower = lower_dynamic_lstm},
  };
}

}  // namespace hexrun::microsoft
