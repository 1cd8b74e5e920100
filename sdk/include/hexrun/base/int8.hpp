// The op set `int8`: quantised operators, whole. Only a device with HXR_DEVICE_INT8_BORDERS meets
// them. Each has the name, the operands and the attributes of a `base` operator, and computes
//
//   y = quantize(clamp(operator(dequantize(x), ...)))
//
// on tensors of i8 or u8. A bias stays a constant of f32, and `int8.matmul` may have one for each
// column as its third operand. These further attributes hold the quantisations:
//
//   input_scales, input_zeros    One for each operand that has a single scale: all that are data.
//   weight_scales, weight_zeros  For a convolution or a matmul: one for each output channel.
//   output_scale, output_zero, output_type
//   bounds                       The clamp's least and greatest real number, which may be infinite.
#pragma once

#include "hexrun/base/operators.hpp"

namespace hexrun::base {

inline constexpr const char* kInt8Domain = "int8";

class Int8 : public OperatorView {
 public:
  explicit Int8(sdk::Node node) : OperatorView(node, matches(node), "Int8"), as_base_(*node.get()) {
    as_base_.domain = "base";
  }

  static bool matches(sdk::Node node) {
    return node && std::string_view(node.get()->domain) == kInt8Domain;
  }

  /// The same node as the `base` operator, for the typed views. It lives as long as this does.
  sdk::Node as_base() const { return &as_base_; }

  /// How many of the first operands are data with a single scale.
  size_t num_data() const { return floats("input_scales").size(); }

  sdk::Quantization input_quantization(size_t index) const {
    return {static_cast<float>(floats("input_scales")[index]),
            static_cast<int32_t>(ints("input_zeros")[index])};
  }

  sdk::Quantization output_quantization() const {
    return {static_cast<float>(real("output_scale")), static_cast<int32_t>(integer("output_zero"))};
  }

  std::span<const double> weight_scales() const { return floats("weight_scales"); }
  Dims weight_zeros() const { return ints("weight_zeros"); }

  /// Null unless it is a convolution or a matmul that has one.
  sdk::Operand bias() const {
    return Linear::matches(as_base()) ? operand(MatMul::matches(as_base()) ? 2 : 3)
                                      : sdk::Operand();
  }

  ClampBounds bounds() const { return {floats("bounds")[0], floats("bounds")[1]}; }

 private:
  hxr_node as_base_;
};

}  // namespace hexrun::base
