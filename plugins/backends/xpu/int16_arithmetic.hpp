// The XPU's int16 arithmetic, as the vendor's host code has it. It is symmetric, dynamic
// quantisation by each tensor's largest absolute value:
//
//   q(x) = round(x * 32767 / max|x|)
//   y = (the exact sum of q(x) * q(w)) * max|x| * max|w| / 32767^2      // Scaled in fp32.
//
// Throughout, a subnormal counts as 0, and a NaN as the infinity of its sign.
#pragma once

#include <cstdint>
#include <span>

namespace hexrun::xpu {

/// Where the device measures an input itself, this replaces any smaller maximum.
inline constexpr float kLeastMeasuredMax = 1e-30F;

float largest_magnitude(std::span<const float> values);

/// Rounds with ties to even. With a `largest` of 0 everything saturates, even 0.
void quantize(std::span<const float> values, float largest, int16_t* to);

/// Returns the factor that turns an integer sum back into a real.
float output_scale(float largest_input, float largest_weight);

}  // namespace hexrun::xpu
