// Finds a sum of two quantised tensors, such as a quantised network's residual, which then goes
// from bytes to bytes in one micro-kernel.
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

}  // namespace hexrun::cpu
