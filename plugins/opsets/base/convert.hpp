// Conversion between element types, defined for every value.
#pragma once

#include <cmath>
#include <limits>

#include "hexrun/tensor.hpp"

namespace hexrun::base {

/// Floats become integers by truncation, saturating, with NaN as 0. Integers wrap.
template <class To, class From>
To convert(From value) {
  if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To> &&
                !std::is_same_v<To, bool>) {
    using Limits = std::numeric_limits<To>;
    if (std::isnan(value)) {
      return 0;
    }
    if (value >= static_cast<From>(Limits::max())) {
      return Limits::max();
    }
    if (value <= static_cast<From>(Limits::min())) {
      return Limits::min();
    }
  }
  return static_cast<To>(value);
}

/// A number in a type whose sums and products wrap, where those of a signed or a promoted integer
/// would be undefined. Cast the result back.
template <class T>
auto wrapping(T value) {
  return static_cast<std::conditional_t<std::is_integral_v<T>, uint64_t, T>>(value);
}

/// Between tensors of one size, and of any types.
void convert_elements(const TensorView& from, const TensorView& to);

}  // namespace hexrun::base
