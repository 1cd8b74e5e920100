// The operands of quantised operators, each of which is followed by its scale and zero point.
#pragma once

#include "operands.hpp"

namespace hexrun::onnx {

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

Values lower_quantize_linear(Node node, Builder builder);
Values lower_dequantize_linear(Node node, Builder builder);

}  // namespace hexrun::onnx
