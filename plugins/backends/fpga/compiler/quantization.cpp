#include "fpga/compiler/quantization.hpp"

#include <algorithm>
#include <cmath>

namespace hexrun::fpga {
namespace {

constexpr double kOne = 1 << hxr::kFractionBits;
constexpr int kMultiplierBits = 17;
constexpr double kLargestMultiplier = (1 << kMultiplierBits) - 1;
constexpr int kLargestShift = 63;

/// A larger offset could cancel a product so large that the multiplier's rounding would show.
constexpr double kLargestOffset = kOne * (1 << 14);

}  // namespace

Quantization quantization_for_range(float min, float max) {
  const float low = std::min(min, 0.0F);
  const float step = (std::max(max, 0.0F) - low) / UINT8_MAX;
  const Quantization from_min{step > 0 ? step : 1, INT8_MIN};
  return {from_min.scale, from_min.quantize<int8_t>(-low)};
}

Quantization measure_quantization(std::span<const float> values) {
  if (!std::ranges::all_of(values, [](float value) { return std::isfinite(value); })) {
    return {.scale = NAN};
  }
  if (values.empty()) {
    return {};
  }
  const auto [min, max] = std::ranges::minmax(values);
  return quantization_for_range(min, max);
}

std::optional<int64_t> Requantization::residual_scale() const {
  const double factor = std::round(kOne * residual.scale / output.scale);
  return factor <= kLargestMultiplier ? std::optional<int64_t>(factor) : std::nullopt;
}

// The engine's shift rounds down, so the offset includes 0.5 to make it round to the nearest.
std::optional<hxr::Channel> Requantization::channel(double scale, double bias) const {
  const double factor = kOne * scale / output.scale;
  const std::optional<int64_t> of_residual = residual_scale();
  if (!of_residual || !(factor <= kLargestMultiplier)) {
    return std::nullopt;
  }
  const double offset = std::round(kOne * (bias / output.scale + output.zero + 0.5)) -
                        static_cast<double>(*of_residual * residual.zero);
  if (!(std::abs(offset) <= kLargestOffset)) {
    return std::nullopt;
  }
  int exponent = 0;
  std::frexp(factor, &exponent);
  const int shift = std::min(kMultiplierBits - exponent, kLargestShift);
  const double multiplier = std::min(std::round(std::ldexp(factor, shift)), kLargestMultiplier);
  return hxr::Channel{.shift = shift,
                      .multiplier = static_cast<int64_t>(multiplier),
                      .offset = static_cast<int64_t>(offset)};
}

}  // namespace hexrun::fpga
