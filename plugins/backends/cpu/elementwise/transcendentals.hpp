// sin, cos, atan2 and pow, as functions of floats with no branch, which a compiler can vectorise.
//
// Each is a struct whose `quick` holds for the arguments that `is_ordinary` accepts, and is then
// within 3e-7 of the true value, relatively. `exact` is the C library's, for the rare others.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <numbers>

namespace hexrun::cpu {

/// Horner's rule. The coefficients run from the highest power to the constant.
template <class T, class... Lower>
[[gnu::always_inline]] inline T horner(T x, T highest, Lower... lower) {
  ((highest = highest * x + lower), ...);
  return highest;
}

/// Adding this to a double rounds it to an integer, and leaves that in its low bits.
inline constexpr double kDoubleRounder = 0x1.8p52;

/// sin(x + `Quarters` pi / 2), by Cody and Waite's reduction: |x| = n pi / 2 + r, with |r| <= pi
/// / 4. The quadrant then chooses between the Taylor series of sin(r) and cos(r), and gives the
/// sign.
template <int Quarters>
struct Sine {
  static bool is_ordinary(float x) { return std::abs(x) < 0x1p20F; }
  static float exact(float x) { return Quarters == 0 ? std::sin(x) : std::cos(x); }

  [[gnu::always_inline]] static float quick(float x) {
    constexpr float kRounder = 0x1.8p23F;
    const float rounded = std::abs(x) * (2 * std::numbers::inv_pi_v<float>)+kRounder;
    const double n = rounded - kRounder;
    // The first part of pi / 2 is so short that its product with n is exact.
    const auto r = static_cast<float>(std::abs(x) - n * 0x1.921fb544p0 - n * 0x1.0b4611a626331p-34);
    const float square = r * r;
    const float sine =
        r + r * square * horner(square, 1.0F / 362880, -1.0F / 5040, 1.0F / 120, -1.0F / 6);
    const float cosine =
        horner(square, -1.0F / 3628800, 1.0F / 40320, -1.0F / 720, 1.0F / 24, -0.5F, 1.0F);
    const uint32_t quadrant = std::bit_cast<uint32_t>(rounded) + Quarters;
    const uint32_t signs = quadrant << 30 ^ (Quarters == 0 ? std::bit_cast<uint32_t>(x) : 0);
    const float magnitude = (quadrant & 1) != 0 ? cosine : sine;
    return std::bit_cast<float>(std::bit_cast<uint32_t>(magnitude) ^ (signs & 1U << 31));
  }
};

/// The point is folded into the first octant. Beyond pi / 8, atan(t) = pi / 4 + atan((t - 1) / (t +
/// 1)), so that the Taylor series to t^15 is enough.
struct Arctangent {
  static bool is_ordinary(float y, float x) {
    const float size = std::abs(y) + std::abs(x);
    return (size > 0) & (size < 0x1p127F);
  }
  static float exact(float y, float x) { return std::atan2(y, x); }

  [[gnu::always_inline]] static float quick(float y, float x) {
    constexpr float kPi = std::numbers::pi_v<float>;
    const bool is_steep = std::abs(y) > std::abs(x);
    const float less = is_steep ? std::abs(x) : std::abs(y);
    const float more = is_steep ? std::abs(y) : std::abs(x);
    const bool is_far = less > (std::numbers::sqrt2_v<float> - 1) * more;
    const float t = (is_far ? less - more : less) / (is_far ? less + more : more);
    const float series = horner(t * t, -1.0F / 15, 1.0F / 13, -1.0F / 11, 1.0F / 9, -1.0F / 7,
                                1.0F / 5, -1.0F / 3, 1.0F);
    const float in_octant = t * series + (is_far ? kPi / 4 : 0);
    const float in_quadrant = is_steep ? kPi / 2 - in_octant : in_octant;
    return std::copysign(x < 0 ? kPi - in_quadrant : in_quadrant, y);
  }
};

/// x^y = 2^(y log2|x|), in doubles. So a result that a float holds exactly, such as 10^2, is exact.
struct Power {
  static bool is_ordinary(float x, float y) {
    const bool is_normal = (std::abs(x) >= 0x1p-126F) & (std::abs(x) < 0x1p127F);
    return (is_normal | ((x == 0) & (y > 0))) & (std::abs(y) < 0x1p22F);
  }
  static float exact(float x, float y) {
    return static_cast<float>(std::pow(double{x}, double{y}));
  }

  [[gnu::always_inline]] static float quick(float x, float y) {
    constexpr float kRounder = 0x1.8p23F;
    const auto general = static_cast<float>(exp2(y * log2(std::abs(x))));
    const float magnitude = x == 0 ? 0 : general;
    const float rounded = y + kRounder;
    const bool is_whole = rounded - kRounder == y;
    const uint32_t sign = std::bit_cast<uint32_t>(x) & std::bit_cast<uint32_t>(rounded) << 31;
    const auto with_sign = std::bit_cast<float>(std::bit_cast<uint32_t>(magnitude) | sign);
    const float of_fraction = x < 0 ? NAN : magnitude;
    return is_whole ? with_sign : of_fraction;
  }

 private:
  /// x = 2^n m, with m from sqrt(1/2) to sqrt(2), and ln(m) = 2 artanh((m - 1) / (m + 1)).
  [[gnu::always_inline]] static double log2(float x) {
    const auto bits = std::bit_cast<int32_t>(x);
    const int32_t n = (bits - std::bit_cast<int32_t>(0.70710678F)) >> 23;
    const double m = std::bit_cast<float>(bits - (n << 23));
    const double s = (m - 1) / (m + 1);
    const double series =
        horner(s * s, 1.0 / 13, 1.0 / 11, 1.0 / 9, 1.0 / 7, 1.0 / 5, 1.0 / 3, 1.0);
    return n + s * series * (2 * std::numbers::log2e);
  }

  /// Beyond the bounds, a float is 0 or infinite anyway.
  [[gnu::always_inline]] static double exp2(double x) {
    const double above = x < -200 ? -200 : x;
    const double bounded = above > 200 ? 200 : above;
    const double rounded = bounded + (kDoubleRounder + 1023);
    const double r = (bounded - (rounded - (kDoubleRounder + 1023))) * std::numbers::ln2;
    const double series =
        horner(r, 1.0 / 40320, 1.0 / 5040, 1.0 / 720, 1.0 / 120, 1.0 / 24, 1.0 / 6, 0.5, 1.0, 1.0);
    return series * std::bit_cast<double>(std::bit_cast<uint64_t>(rounded) << 52);
  }
};

}  // namespace hexrun::cpu
