#include "xpu/int16_arithmetic.hpp"

#include <algorithm>
#include <bit>

#include "xpu/target_clones.hpp"

namespace hexrun::xpu {
namespace {

constexpr float kFullScale = 32767;

/// The bits of the absolute value, whose order is that of the values.
int32_t magnitude_of(float value) {
  constexpr int32_t kLeastNormal = 0x0080'0000;
  constexpr int32_t kInfinity = 0x7F80'0000;
  const int32_t bits = std::bit_cast<int32_t>(value) & INT32_MAX;
  return bits < kLeastNormal ? 0 : std::min(bits, kInfinity);
}

}  // namespace

HEXRUN_WIDE_LOOPS float largest_magnitude(std::span<const float> values) {
  int32_t largest = 0;
  for (const float value : values) {
    largest = std::max(largest, magnitude_of(value));
  }
  return std::bit_cast<float>(largest);
}

HEXRUN_WIDE_LOOPS void quantize(std::span<const float> values, float largest, int16_t* to) {
  // A float of this size has no fraction, so adding it rounds, and leaves the integer in its bits.
  constexpr float kRounder = 0x1.8p23F;
  const float factor = kFullScale / largest;
  for (const float value : values) {
    const int32_t sign = std::bit_cast<int32_t>(value) & INT32_MIN;
    const float scaled = std::bit_cast<float>(magnitude_of(value) | sign) * factor;
    // A NaN, from 0 x infinity, saturates too.
    const float below = scaled < kFullScale ? scaled : kFullScale;
    const float within = below > -kFullScale ? below : -kFullScale;
    *to++ = static_cast<int16_t>(std::bit_cast<int32_t>(within + kRounder));
  }
}

float output_scale(float largest_input, float largest_weight) {
  constexpr auto kInverseSquare = std::bit_cast<float>(0x3080'0200);  // 1 / 32767^2
  return largest_input * largest_weight * kInverseSquare;
}

}  // namespace hexrun::xpu
