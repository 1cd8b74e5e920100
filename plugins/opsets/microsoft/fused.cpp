// The GELUs, and the convolutions and matmuls that ONNX Runtime's optimiser fuses with their
// neighbours. They are taken apart again, and each backend fuses what it can.
#include "operands.hpp"

namespace hexrun::microsoft {
namespace {

Op biased_activation(const char* name, sdk::Arity inputs, const char* activation) {
  return {.name = name, .inputs = inputs, .lower = [=](Node node, Builder builder) {
            return Values{plus_bias({builder, node.input(0)}, node, 1).apply(activation)};
          }};
}

Values lower_quick_gelu(Node node, Builder builder) {
  const Term x(builder, node.input(0));
  const double alpha = node.real("alpha", 1.702F);
  return {alpha == 1 ? x.apply("silu") : x * (x * alpha).apply("sigmoid")};
}

struct FusedActivation {
  std::string_view op;
  std::array<const char*, 2> parameters{};  ///< In the order of `activation_params`.
};

constexpr std::array<FusedActivation, 14> kFusedActivations{{
    {"Clip", {"min", "max"}},
    {"Elu", {"alpha"}},
    {"HardSigmoid", {"alpha", "beta"}},
    {"HardSwish"},
    {"LeakyRelu", {"alpha"}},
    {"ParametricSoftplus", {"alpha", "beta"}},
    {"Relu"},
    {"ScaledTanh", {"alpha", "beta"}},
    {"Selu", {"alpha", "gamma"}},
    {"Sigmoid"},
    {"Softplus"},
    {"Softsign"},
    {"Tanh"},
    {"ThresholdedRelu", {"alpha"}},
}};

/// FusedConv lists the activation's parameters, and FusedGemm has an attribute for each.
Term activated(Node node, Builder builder, const Term& x) {
  const std::string op(node.string("activation", ""));
  if (op.empty()) {
    return x;
  }
  const auto* row = std::ranges::find(kFusedActivations, op, &FusedActivation::op);
  supported_if(row != kFusedActivations.end(), "the activation '", op, "' is not implemented");
  Attributes attributes;
  for (size_t i = 0; i < row->parameters.size() && row->parameters[i] != nullptr; ++i) {
    const char* name = row->parameters[i];
    if (node.op() == "FusedConv") {
      require(node.has("activation_params") && node.floats("activation_params").size() > i,
              "attribute 'activation_params' lacks the ", name, " of ", op);
      attributes.emplace_back(name, node.floats("activation_params")[i]);
    } else if (const std::string own = text("activation_", name); node.has(own)) {
      attributes.emplace_back(name, node.real(own));
    }
  }
  // Until opset 11, the bounds of Clip are attributes.
  return onnx_op(builder, op.c_str(), {x}, attributes, op == "Clip" ? 10 : kOnnxOpset);
}

Values lower_fused_conv(Node node, Builder builder) {
  Term y = onnx_op(builder, "Conv", {node.input(0), node.input(1), node.input(2)},
                   attributes_except(node, {"activation", "activation_params"}));
  if (node.input(3)) {
    require_shape(node.input(3), "Z", y.type().copy_shape());
    y = y + node.input(3);
  }
  return {activated(node, builder, y)};
}

Values lower_fused_gemm(Node node, Builder builder) {
  const Attributes attributes = attributes_except(
      node, {"activation", "activation_alpha", "activation_beta", "activation_gamma"});
  return {activated(node, builder, onnx_op(builder, "Gemm", node.inputs(), attributes))};
}

/// `transBatch` says that the rows are the first axis, before the batch's axes.
Value matmul_operand(Node node, Builder builder, size_t index, std::string_view name) {
  Term x(builder, node.input(index));
  if (node.flag(text("transBatch", name))) {
    require(x.rank() >= 3, "attribute 'transBatch", name, "' needs a rank of 3 or more, but ", name,
            " is ", x.type());
    Shape axes = range_of_axes(0, x.rank());
    std::rotate(axes.begin(), axes.begin() + 1, axes.end() - 1);
    x = x.transposed(axes);
  }
  return base::transposed_if(node.flag(text("trans", name)), builder, x);
}

Values lower_fused_matmul(Node node, Builder builder) {
  const Value a = matmul_operand(node, builder, 0, "A");
  const Term product(builder, base::matmul(builder, a, matmul_operand(node, builder, 1, "B")));
  const double alpha = node.real("alpha", 1);
  return {alpha == 1 ? product : product * alpha};
}

}  // namespace

Ops fused_ops() {
  return {
      biased_activation("Gelu", 1, "gelu"),
      biased_activation("BiasGelu", 2, "gelu"),
      biased_activation("FastGelu", {1, 2}, "gelu_tanh"),
      {.name = "QuickGelu", .attributes = "alpha", .lower = lower_quick_gelu},
      {.name = "FusedConv",
       .inputs = {2, 4},
       .attributes =
           "activation activation_params auto_pad dilations group kernel_shape pads strides",
       .lower = lower_fused_conv},
      {.name = "FusedGemm",
       .inputs = {2, 3},
       .attributes = "activation activation_alpha activation_beta activation_gamma alpha beta "
                     "transA transB",
       .lower = lower_fused_gemm},
      {.name = "FusedMatMul",
       .inputs = 2,
       .attributes = "alpha transA transB transBatchA transBatchB",
       .lower = lower_fused_matmul},
      {.name = "TransposeMatMul",
       .inputs = 2,
       .attributes = "alpha transA transB",
       .lower = lower_fused_matmul},
  };
}

}  // namespace hexrun::microsoft
