// The arithmetic of the `base` operators on single numbers, which is defined for every value.
#pragma once

#include <cmath>

#include "hexrun/tensor.hpp"

namespace hexrun::base {

/// Converts an integer to uint64, whose sums and products wrap, where those of a signed or a
/// promoted integer would be undefined. A float is returned as it is. The caller casts the result
/// back.
template <class T>
auto wrapping(T value) {
  return static_cast<std::conditional_t<std::is_integral_v<T>, uint64_t, T>>(value);
}

/// Integer division truncates toward zero.
template <class T>
T divide(T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    require(b != 0, "cannot divide an integer by zero");
    if (std::is_signed_v<T> && b == static_cast<T>(-1)) {
      return static_cast<T>(
          -wrapping(a));  // The least integer wraps, where the division would trap.
    }
  }
  return a / b;
}

/// The remainder has the divisor's sign, as in Python.
template <class T>
T modulo(T a, T b) {
  T rest{};
  if constexpr (std::is_integral_v<T>) {
    rest = static_cast<T>(wrapping(a) - wrapping(divide(a, b)) * wrapping(b));
  } else {
    rest = std::fmod(a, b);
  }
  if (rest == 0) {
    return static_cast<T>(std::copysign(0.0, static_cast<double>(b)));
  }
  return (rest > 0) != (b > 0) ? static_cast<T>(rest + b) : rest;
}

/// Integers use exponentiation by squaring, which wraps like their products.
template <class T>
T power(T base, T exponent) {
  if constexpr (std::is_integral_v<T>) {
    if (exponent > 0) {
      uint64_t result = 1;
      for (auto square = static_cast<uint64_t>(base); exponent > 0; exponent /= 2) {
        result *= exponent % 2 == 1 ? square : 1;
        square *= square;
      }
      return static_cast<T>(result);
    }
  }
  return convert<T>(std::pow(static_cast<double>(base), static_cast<double>(exponent)));
}

/// A shift by a negative count, or by the type's width or more, shifts all the bits out.
template <bool Left, class T>
T shift(T bits, T count) {
  const bool is_short = static_cast<uint64_t>(count) < 8 * sizeof(T);
  if constexpr (Left) {
    return is_short ? static_cast<T>(static_cast<uint64_t>(bits) << count) : 0;
  } else {
    return static_cast<T>(is_short ? bits >> count : bits >> (8 * sizeof(T) - 1) >> 1);
  }
}

}  // namespace hexrun::base
