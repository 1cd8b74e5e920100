// Finds the operators that stand between `dequantize` and `quantize`, and that one micro-kernel
// computes from bytes to bytes: a sum of two tensors, such as a residual, and a pooling.
#pragma once

#include "cpu/quantization/kernels.hpp"
#include "hexrun/sdk/graph.hpp"

namespace hexrun::cpu {

/// The ends of a `QuantizedSum`. Only the next node reads the result of each node but the last.
struct QuantizedSumNodes {
  std::array<sdk::Node, 2> dequantizes;
  sdk::Node quantize;
  QuantizedSum sum;
};

/// Returns nothing unless the node is a `dequantize` that gives such a sum one of its terms.
std::optional<QuantizedSumNodes> quantized_sum_from(sdk::Node dequantize);

/// A maximum whose input and output have one grid, or an average over one or two axes.
struct QuantizedPoolNodes {
  sdk::Node pool;
  sdk::Node quantize;
  ByteQuantization from;
  ByteQuantization to;
};

/// Returns nothing unless the node is a `dequantize` that only such a pooling reads.
std::optional<QuantizedPoolNodes> quantized_pool_from(sdk::Node dequantize);

/// Whether the node starts either pattern. The layer before it should then leave it, and write
/// bytes.
inline bool starts_quantized_pattern(sdk::Node node) {
  return quantized_sum_from(node) || quantized_pool_from(node);
}

}  // namespace hexrun::cpu
