// The 16-bit floats, as their bits.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "hexrun/abi/types.h"

namespace hexrun::base {

class HalfFormat {
 public:
  /// `dtype` is HXR_F16 or HXR_BF16.
  explicit HalfFormat(hxr_dtype dtype)
      : digits_(dtype == HXR_F16 ? 10 : 7),
        least_exponent_(dtype == HXR_F16 ? -14 : -126),
        infinity_(0x7FFF >> digits_ << digits_) {}

  double decode(uint16_t bits) const {
    const int magnitude = bits & 0x7FFF;
    const int steps = std::max((magnitude >> digits_) - 1, 0);
    const double finite =
        std::ldexp(magnitude - (steps << digits_), least_exponent_ + steps - digits_);
    const double beyond = magnitude == infinity_ ? INFINITY : NAN;
    return std::copysign(magnitude < infinity_ ? finite : beyond, magnitude == bits ? 1 : -1);
  }

  /// To the nearest, with ties to even. A carry out of the digits raises the exponent by itself.
  uint16_t encode(double value) const {
    int magnitude = std::isnan(value) ? infinity_ + (1 << (digits_ - 1)) : infinity_;
    if (std::isfinite(value)) {
      const int exponent = std::max(std::ilogb(value), least_exponent_);
      const auto digits = std::lrint(std::ldexp(std::abs(value), digits_ - exponent));
      magnitude = std::min<int>(((exponent - least_exponent_) << digits_) + digits, infinity_);
    }
    return magnitude | (std::signbit(value) ? 0x8000 : 0);
  }

 private:
  int digits_;  ///< After the point.
  int least_exponent_;
  int infinity_;
};

}  // namespace hexrun::base
