// The XPU's int16 arithmetic, as the vendor's host code has it. A tensor is scaled so that its
// largest absolute value becomes 32767, products are summed exactly, and the sum is scaled back in
// fp32.
//
// Throughout, a subnormal counts as 0, and a NaN as the infinity of its sign.
#pragma once

#include <cstdint>
#include <span>

namespace hexrun::xpu {

/// Stands for a smaller maximum, where the device measures an input itself.
inline constexpr float kLeastMeasuredMax = 1e-30F;

float largest_magnitude(std::span<const float> values);

/// Halves go to the even integer. With a `largest` of 0 everything saturates, even 0.
void quantize(std::span<const float> values, float largest, int16_t* to);

/// What a sum of products is multiplied by.
float product_scale(float largest_input, float largest_weight);

}  // namespace hexrun::xpu
