// Affine quantisation in the `base` op set, as its definitions, the frontends and the backends
// share it:
//
//   real = (integer - zero point) × scale
//
// The scale and the zero point are broadcast to the integers, so they may be per-tensor or
// per-channel.
#pragma once

#include "hexrun/base/term.hpp"

namespace hexrun::base {

/// The graph values that hold a tensor's scale and zero point.
struct Quantization {
  sdk::Value scale;
  sdk::Value zero;
};

/// Adds nodes that compute the asymmetric u8 quantisation of a range, as ONNX's
/// DynamicQuantizeLinear defines it. The range is first widened to hold 0, and an empty range gets
/// a scale of 1.
///
///   scale = (max(greatest, 0) - min(least, 0)) / 255
///   zero  = round(-min(least, 0) / scale)
inline Quantization spanning(sdk::Builder builder, const Term& least, const Term& greatest) {
  const Term low = least.with("min", 0);
  const Term width = greatest.with("max", 0) - low;
  const Term step = width / 255;
  // This is 0 for a step of 0, and 1 for any other. It is arithmetic because many backends have no
  // comparison, and would fall back to another device for one.
  const Term is_positive = (step * 0x1p100 * 0x1p100).with("min", 1);
  const Term scale = step + (step.number(1) - is_positive);
  return {scale, builder.op("quantize", {low.apply("neg"), scale, builder.scalar(0, HXR_U8)})};
}

}  // namespace hexrun::base
