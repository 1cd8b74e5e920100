// The micro-kernels that turn floats into int8 or uint8 and back, and that prepare those for an
// integer GEMM.
#pragma once

#include "cpu/runtime/rows.hpp"
#include "hexrun/base/operators/elementwise.hpp"

namespace hexrun::cpu {

/// Inverting a byte's top bit turns int8 into uint8 by adding 128, and back.
inline constexpr uint8_t kSignFlip = 0x80;

/// The sum of this many bytes fits 16 bits.
inline constexpr int64_t kMaxSummedBytes = 257;

/// real = ((byte ^ sign_flip) - zero) x scale. So one kernel serves both types of byte: for int8,
/// `sign_flip` is `kSignFlip`, and `zero` is the tensor's zero point plus 128.
struct ByteQuantization : sdk::Quantization {
  hxr_dtype dtype() const { return sign_flip != 0 ? HXR_I8 : HXR_U8; }
  bool operator==(const ByteQuantization&) const = default;

  uint8_t sign_flip = 0;
};

/// Returns nothing unless the node has one constant scale of f32, and one zero point of 8 bits.
inline std::optional<ByteQuantization> byte_quantization_of(const base::Quantize& node) {
  const std::optional<sdk::Quantization> grid = node.per_tensor();
  if (!grid || node.scale().dtype() != HXR_F32 || size_of(node.zero().dtype()) != 1) {
    return std::nullopt;
  }
  const uint8_t flip = node.zero().dtype() == HXR_I8 ? kSignFlip : 0;
  return ByteQuantization{{grid->scale, grid->zero + flip}, flip};
}

/// How an integer micro-kernel writes bytes in place of floats.
struct Requantization {
  /// Saturates at the type's own bounds, whatever the scale is.
  explicit Requantization(ByteQuantization to)
      : inverse_scale(1 / to.scale),
        low(static_cast<float>(-to.zero)),
        high(static_cast<float>(255 - to.zero)),
        unsigned_zero(static_cast<int16_t>(to.zero)),
        sign_flip(to.sign_flip) {}

  /// `clamp` is applied to the real numbers first. The scale must be one that `suits`.
  Requantization(ByteQuantization to, Clamp clamp) : Requantization(to) {
    const float least = std::clamp(clamp.min / to.scale, low, high);
    high = std::clamp(clamp.max / to.scale, low, high);
    low = std::min(least, high);
    unsigned_low = static_cast<uint8_t>(std::nearbyint(low) + static_cast<float>(to.zero));
  }

  /// Whether the reciprocal of the scale is safe to multiply by.
  static bool suits(ByteQuantization to) { return to.scale > 0x1p-60F && to.scale < 0x1p60F; }

  float inverse_scale;
  float low;  ///< The bounds, in steps from the zero point.
  float high;

  // These two are bytes before the flip of their sign.
  int16_t unsigned_zero;
  uint8_t unsigned_low = 0;
  uint8_t sign_flip;
};

/// y = quantize(clamp(dequantize(left) + dequantize(right))). Each scale is one that
/// `Requantization::suits`.
struct QuantizedSum {
  ByteQuantization left;
  ByteQuantization right;
  Clamp clamp;
  ByteQuantization to;
};

using ByteRows = RowsOf<uint8_t>;
using ConstByteRows = RowsOf<const uint8_t>;

struct QuantizationKernels {
  /// Rounds ties to even, and saturates. A NaN becomes the least integer.
  void (*quantize)(ByteQuantization to, Extent extent, ConstRows input, ByteRows output);
  void (*dequantize)(ByteQuantization from, Extent extent, ConstByteRows input, Rows output);

  /// Rounds just as the separate operators do.
  void (*add)(const QuantizedSum& sum, Extent extent, ConstByteRows left, ConstByteRows right,
              ByteRows output);

  /// Subtracts the zero point, and does not scale.
  void (*to_int16)(ByteQuantization from, Extent extent, ConstByteRows input,
                   RowsOf<int16_t> output);

  /// Copies bytes, and inverts the bits of `flip` in each.
  void (*flip_bytes)(uint8_t flip, Extent extent, ConstByteRows input, ByteRows output);
};

}  // namespace hexrun::cpu
