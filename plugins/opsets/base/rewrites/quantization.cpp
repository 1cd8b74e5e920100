// Finds the products of quantised tensors and, when the user asks for int8, makes more of them.
#include <cmath>

#include "common/lowering.hpp"
#include "common/quantized.hpp"
#include "rewrites/rules.hpp"

namespace hexrun::base {
namespace {

/// The axis of a product's weights along which its results' channels lie.
int64_t channel_axis(Node product) { return product.is("conv") ? 0 : 1; }

/// Whether the value is dequantised bytes, with parameters that vary along `axis` at most.
bool is_of_bytes(Value value, int64_t axis = -1) {
  const Node node = value.producer();
  if (!node.is("dequantize") || size_of(node.input(0).dtype()) != 1) {
    return false;
  }
  return std::ranges::all_of(std::array{node.input(1), node.input(2)}, [&](Value parameter) {
    const int64_t own_axis = axis - (value.rank() - parameter.rank());
    const int64_t along = axis >= 0 && own_axis >= 0 ? parameter.shape()[own_axis] : 1;
    return is_known(along) && parameter.type().size() == along;
  });
}

/// `operands` are the three of the input, and then the three of the weights.
Values quantized_product(Node node, Builder builder, Values operands) {
  if (node.is("matmul")) {
    return {builder.op("quantized_matmul", operands)};
  }
  operands.insert(operands.end(), {node.input(2), node.input(3)});
  return {builder.op("quantized_conv", operands, convolution_attributes(node))};
}

/// The integers, the scale and the zero of constant weights that are bytes, even if stored as
/// floats.
Values stored_weights(Node product, Builder builder) {
  const Term weights(builder, product.input(1));
  if (is_of_bytes(weights, channel_axis(product))) {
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

Values recognise_quantized_product(Node node, Builder builder) {
  if (!is_of_bytes(node.input(0)) || (node.is("matmul") && node.input(1).rank() != 2)) {
    return {};
  }
  const Values weights = stored_weights(node, builder);
  Values operands = node.input(0).producer().inputs();
  operands.insert(operands.end(), weights.begin(), weights.end());
  return weights.empty() ? Values() : quantized_product(node, builder, operands);
}

/// Weights are transposed while they are still integers, so that their product is recognised.
Values transpose_integers(Node node, Builder builder) {
  const Node source = node.input(0).producer();
  if (!source.is("dequantize") || !source.input(0).is_constant()) {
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

/// A product of integers is lowered to exact doubles. If it ends as f32, it can be made as that.
Values narrow_integer_product(Node node, Builder builder) {
  Value whole;
  Value exact;
  if (node.output().dtype() != HXR_F32 ||
      !match::inner(whole, match::op("cast", match::any(exact)))(node.input(0)) ||
      whole.dtype() != HXR_I32 || exact.dtype() != HXR_F64 || !exact.only_user()) {
    return {};
  }
  const Node product = exact.producer();
  if (!(product.is("quantized_conv") || product.is("quantized_matmul")) ||
      product.input(kInputScale).scalar() != 1 || product.input(kWeightScale).scalar() != 1 ||
      product.input(kQuantizedBias)) {
    return {};
  }
  Values operands = product.inputs();
  operands[kInputScale] = operands[kWeightScale] = builder.scalar(1, HXR_F32);
  return builder.copy(product, operands);
}

const double* calibrated_range(Value x) {
  const bool is_reshaped = x.producer() && x.producer().has_flag(HXR_OP_ALIASES_INPUT);
  return x.get()->range == nullptr && is_reshaped ? calibrated_range(x.producer().input(0))
                                                  : x.get()->range;
}

/// By the calibrated range, or else by the one that each run measures.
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

/// Symmetrically, with a scale for each channel.
Values quantized_weights(const Term& weights, int64_t axis, Builder builder) {
  Shape others = range_of_axes(0, weights.rank());
  others.erase(others.begin() + axis);
  const Term scale = (weights.apply("abs").reduced("reduce_max", others) / 127).with("max", 1e-30);
  const Value zero = builder.scalar(0, HXR_I8);
  return {builder.op("quantize", {weights, scale, zero}), scale, zero};
}

}  // namespace

Rules quantization_rules() {
  return {{"conv", recognise_quantized_product},
          {"matmul", recognise_quantized_product},
          {"transpose", transpose_integers},
          {"cast", narrow_integer_product}};
}

// A short sum, as in a depthwise or a first layer, gains little time and loses most accuracy.
Values quantize_product(Node node, Builder builder) {
  constexpr int64_t kShortestSum = 32;
  const Term weights(builder, node.input(1));
  if (!(node.is("conv") || (node.is("matmul") && weights.rank() == 2)) || !weights.is_constant() ||
      weights.dtype() != HXR_F32 || weights.type().size() == 0 ||
      weights.type().size() < kShortestSum * weights.shape()[channel_axis(node)] ||
      (node.is("conv") && weights.shape()[1] == 1) ||
      !std::ranges::all_of(weights.load().elements<const float>(),
                           [](float x) { return std::isfinite(x); })) {
    return {};
  }
  Values operands = quantized_input({builder, node.input(0)}, builder);
  std::ranges::copy(quantized_weights(weights, channel_axis(node), builder),
                    std::back_inserter(operands));
  return quantized_product(node, builder, operands);
}

}  // namespace hexrun::base
