// The weights of a quantised matmul or convolution, whose sums are exact.
//
//   y = input_scale x weight_scale x sum of (x - input_zero) (w - weight_zero) + bias
//
// The weights always lose their zero points at load. If they then still fit int8, and the CPU has
// an int8 dot product, the input stays 8 bits wide, and its zero point is compensated afterwards:
// sum -= input_zero x sum of w. Otherwise both sides become int16.
#pragma once

#include "cpu/gemm/conversion.hpp"

namespace hexrun::cpu {

class QuantizedWeights {
 public:
  /// `layout` describes the node's weights, with no data. `bias` may be null.
  QuantizedWeights(const base::Linear& node, WeightSource layout, Value bias);

  /// Declines a node that the integer kernels cannot take. Its lowering then computes in floats.
  static void check(const base::Linear& node, const WeightSource& layout);

  const WeightSource& source() const { return source_; }

  /// Returns the int8 kernel if it is quick on these weights, and otherwise the int16 kernel. With
  /// `few_rows`, the weights' size matters most, so the first need not be quick.
  const GemmKernel& fastest_kernel(const GemmTable& table, bool few_rows = false) const;

  /// The weights less their zero points, for an int16 kernel. The result borrows from this object.
  ConvertedWeights<int16_t> to_int16(const GemmKernel& kernel) const;

  /// The same as floats, for a depthwise convolution.
  ConvertedWeights<float> to_floats() const;

  PackedWeights pack(WeightMemory& memory, const GemmKernel& kernel) const;

 private:
  template <class Element>
  ConvertedWeights<Element> without_zero_points(int64_t kr) const;

  bool has_small_inputs_;
  WeightSource source_;
  sdk::Constant weights_;
  sdk::Constant bias_;

  // These have an entry for each output.
  std::vector<int> zero_points_;
  std::vector<float> scales_;
};

}  // namespace hexrun::cpu
