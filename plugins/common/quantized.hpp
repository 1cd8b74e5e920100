// Quantised tensors in the `base` op set, for frontends, its definitions and backends.
//
// A real number is (integer - zero) x scale. The scale and the zero are broadcast to the integers.
#pragma once

#include "hexrun/base/term.hpp"

namespace hexrun::base {

/// The inputs of `quantized_matmul` and `quantized_conv`, which alone has the last two.
enum QuantizedOperand : uint8_t {
  kQuantizedInput,
  kInputScale,
  kInputZero,
  kQuantizedWeights,
  kWeightScale,
  kWeightZero,
  kQuantizedPads,
  kQuantizedBias,
};

struct Quantization {
  sdk::Value scale;
  sdk::Value zero;
};

/// The u8 values that span a range, widened to hold 0. An empty range takes steps of 1.
inline Quantization spanning(sdk::Builder builder, const Term& least, const Term& greatest) {
  const Term low = least.with("min", 0);
  const Term width = greatest.with("max", 0) - low;
  const Term step = width / 255;
  // This is 0 for a step of 0, and 1 for any other. A comparison would leave many backends.
  const Term is_positive = (step * 0x1p100 * 0x1p100).with("min", 1);
  const Term scale = step + (step.number(1) - is_positive);
  return {scale, builder.op("quantize", {low.apply("neg"), scale, builder.scalar(0, HXR_U8)})};
}

}  // namespace hexrun::base
