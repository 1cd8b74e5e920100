#include "fpga/compiler/quantization.hpp"

#include <algorithm>
#include <cmath>

namespace hexrun::fpga {
namespace {

constexpr double kOne = 1 << hxr::kFractionBits;
constexpr int kMultiplierBits = 17;
constexpr double kLargestMultiplier = (1 << kMultiplierBits) - 1;
constexpr int kLargestShift = 63;

/// A larger one could cancel a product so large that the multiplier's rounding would show.
constexpr double kLargestOffset = kOne * (1 << 14);

}  // namespace

Quantization Quantization::spanning(float least, float greatest) {
  const float low = std::min(least, 0.0F);
  const float step = (std::max(greatest, 0.0F) - low) / UINT8_MAX;
  const Quantization from_least{step > 0 ? step : 1, INT8_MIN};
  return {from_least.scale, from_least.quantize(-low)};
}

Quantization Quantization::measuring(std::span<const float> reals) {
  if (!std::ranges::all_of(reals, [](float real) { return std::isfinite(real); })) {
    return {.scale = NAN};
  }
  if (reals.empty()) {
    return {};
  }
  const auto [least, greatest] = std::ranges::minmax(reals);
  return spanning(least, greatest);
}

int8_t Quantization::quantize(float real) const {
  const float whole = std::rint(real / scale) + static_cast<float>(zero);
  return whole > INT8_MIN ? static_cast<int8_t>(std::min<float>(whole, INT8_MAX)) : INT8_MIN;
}

std::optional<int64_t> Requantization::residual_scale() const {
  const double factor = std::round(kOne * residual.scale / output.scale);
  return factor <= kLargestMultiplier ? std::optional<int64_t>(factor) : std::nullopt;
}

// The offset's half turns the engine's rounding down into rounding to the nearest.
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
