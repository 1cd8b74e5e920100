// Per-tensor affine quantisation: real = (integer - zero) * scale.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>

namespace hexrun::sdk {

struct Quantization {
  /// Rounds to the nearest integer, with ties to even, and saturates. NaN gives the least integer.
  template <class Integer>
  Integer quantize(float real) const {
    static_assert(sizeof(Integer) <= 2, "a float must hold the integer's limits exactly");
    constexpr float kLeast = std::numeric_limits<Integer>::min();
    constexpr float kGreatest = std::numeric_limits<Integer>::max();
    const float whole = std::rint(real / scale) + static_cast<float>(zero);
    return static_cast<Integer>(whole > kLeast ? std::min(whole, kGreatest) : kLeast);
  }

  float dequantize(int32_t integer) const { return static_cast<float>(integer - zero) * scale; }

  bool operator==(const Quantization&) const = default;

  float scale = 1;
  int32_t zero = 0;  ///< The zero point, which is the integer that stands for 0.
};

}  // namespace hexrun::sdk
