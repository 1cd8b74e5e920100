// Converts the two 16-bit floats, f16 (IEEE binary16) and bf16 (the top half of a float), which are
// stored as their bits. Every conversion rounds to the nearest, with ties to even.
#pragma once

#include <fp16.h>

#include <bit>
#include <cmath>
#include <cstdint>

#include "hexrun/abi/types.h"

namespace hexrun {

inline float f16_to_float(uint16_t bits) { return fp16_ieee_to_fp32_value(bits); }

inline uint16_t float_to_f16(float value) { return fp16_ieee_from_fp32_value(value); }

inline float bf16_to_float(uint16_t bits) { return std::bit_cast<float>(uint32_t{bits} << 16); }

inline uint16_t float_to_bf16(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  if (std::isnan(value)) {
    return (bits >> 16 & 0x8000) | 0x7FC0;
  }
  return (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
}

/// Round to odd (Boldo and Melquiond, 2008): an inexact result is the neighbour whose last bit
/// is 1. Rounding that to a format with at least two fewer bits equals rounding `value` to it
/// directly.
inline float round_to_odd(double value) {
  const auto nearest = static_cast<float>(value);
  if (nearest == value || std::isnan(value)) {
    return nearest;
  }
  const uint32_t truncated =
      std::bit_cast<uint32_t>(nearest) - (std::abs(nearest) > std::abs(value) ? 1 : 0);
  return std::bit_cast<float>(truncated | 1);
}

/// `dtype` is HXR_F16 or HXR_BF16.
inline float decode_float16(hxr_dtype dtype, uint16_t bits) {
  return dtype == HXR_F16 ? f16_to_float(bits) : bf16_to_float(bits);
}

/// `dtype` is HXR_F16 or HXR_BF16.
inline uint16_t encode_float16(hxr_dtype dtype, double value) {
  const float odd = round_to_odd(value);
  return dtype == HXR_F16 ? float_to_f16(odd) : float_to_bf16(odd);
}

}  // namespace hexrun
