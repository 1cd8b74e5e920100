// Polynomial and rational approximations of exp, log, tanh and erf, a vector at a time.
//
// exp and log use range reduction (Cody and Waite, "Software Manual for the Elementary Functions",
// 1980): the argument is split so that a short series covers what is left.
//
//   exp(x)  = 2^n exp(r)                 n = round(x / ln 2), r = x - n ln 2; Taylor series to r^6
//   log(x)  = n ln 2 + 2 artanh(s)       x = 2^n m, s = (m - 1) / (m + 1); series to s^9
//   tanh(x) = 1 - 2 / (1 + exp(2x))      Taylor series to x^9 near 0
//   Phi(x)  = 1/2 + x P(x^2) / Q(x^2)    minimax fit of degrees 4 and 5; erf and GELU follow
//
// Each is within 1e-6 of the true value, relatively, and right at 0, the infinities and NaN.

// Highway includes this file once for each instruction set.
#if defined(HEXRUN_CPU_SIMD_APPROXIMATIONS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef HEXRUN_CPU_SIMD_APPROXIMATIONS_INL
#undef HEXRUN_CPU_SIMD_APPROXIMATIONS_INL
#else
#define HEXRUN_CPU_SIMD_APPROXIMATIONS_INL
#endif

#include "cpu/simd/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace hexrun::cpu::HWY_NAMESPACE {

/// Horner's rule. The coefficients run from the highest power to the constant.
template <class... Lower>
HWY_INLINE Vector polynomial(Vector x, float highest, Lower... lower) {
  Vector sum = splat(highest);
  ((sum = hn::MulAdd(sum, x, splat(lower))), ...);
  return sum;
}

/// The two factors of e^x = 2^n e^r. With |r| <= ln(2)/2, the series to r^6 is within 1.3e-7.
struct Exponential {
  HWY_INLINE explicit Exponential(Vector x) {
    // A float of this size has no fraction, so adding it rounds, and leaves n in the low bits.
    const Vector rounder = splat(0x1.8p23F + 127);
    biased_n = hn::MulAdd(x, splat(1.44269504F), rounder);
    const Vector n = hn::Sub(biased_n, rounder);
    // ln(2) is taken off in two parts, and the first is so short that its product with n is exact.
    const Vector r =
        hn::NegMulAdd(n, splat(0x1.7f7d1cp-20F), hn::NegMulAdd(n, splat(0x1.62e4p-1F), x));
    series = polynomial(r, 1.0F / 720, 1.0F / 120, 1.0F / 24, 1.0F / 6, 0.5F, 1.0F, 1.0F);
  }

  /// 2^(n + shift), which must be a normal float or 2^128, the infinity.
  HWY_INLINE Vector power(Vector shift) const { return to_exponent(hn::Add(biased_n, shift)); }

  static HWY_INLINE Vector to_exponent(Vector biased) {
    return hn::BitCast(kFloats,
                       hn::ShiftLeft<23>(hn::BitCast(hn::RebindToSigned<Floats>(), biased)));
  }

  Vector biased_n;
  Vector series;
};

/// The power is taken nearer to 1 and then scaled back, so that the results at both ends are right.
HWY_INLINE Vector exponential(Vector x) {
  const Exponential parts(clamp(x, splat(-104.0F), splat(89.0F)));
  const auto negative = hn::Lt(x, hn::Zero(kFloats));
  const Vector power = parts.power(hn::IfThenElse(negative, splat(32), splat(-32)));
  return hn::Mul(hn::Mul(parts.series, power),
                 hn::IfThenElse(negative, splat(0x1p-32F), splat(0x1p32F)));
}

/// 1 + e^x, for a divisor: it need not tell a tiny power from 0, nor a huge one from infinity.
HWY_INLINE Vector one_plus_exponential(Vector x) {
  const Exponential parts(clamp(x, splat(-80.0F), splat(89.0F)));
  return hn::MulAdd(parts.series, Exponential::to_exponent(parts.biased_n), splat(1.0F));
}

/// Near 0 the form with an exponential cancels, so the series to x^9 is used there.
HWY_INLINE Vector hyperbolic_tangent(Vector x) {
  const Vector one = splat(1.0F);
  const Vector far = hn::Sub(one, hn::Div(splat(2.0F), one_plus_exponential(hn::Add(x, x))));
  const Vector square = hn::Mul(x, x);
  const Vector series = polynomial(square, 62.0F / 2835, -17.0F / 315, 2.0F / 15, -1.0F / 3, 1.0F);
  return hn::IfThenElse(hn::Lt(square, splat(0.1F)), hn::Mul(series, x), far);
}

/// e^x for x <= 0, as softmax needs it. A result that would be subnormal is 0.
HWY_INLINE Vector small_exponential(Vector x) {
  const Exponential parts(x);
  return hn::IfThenZeroElse(hn::Lt(x, splat(-87.0F)),
                            hn::Mul(parts.series, Exponential::to_exponent(parts.biased_n)));
}

/// e^x - 1 cancels near 0, so the series to x^7 is used there.
HWY_INLINE Vector exponential_minus_one(Vector x) {
  const Vector series =
      polynomial(x, 1.0F / 5040, 1.0F / 720, 1.0F / 120, 1.0F / 24, 1.0F / 6, 0.5F, 1.0F);
  return hn::IfThenElse(hn::Lt(hn::Abs(x), splat(0.35F)), hn::Mul(series, x),
                        hn::Sub(exponential(x), splat(1.0F)));
}

/// x = 2^n m, with m from sqrt(1/2) to sqrt(2), and ln(m) = 2 artanh((m - 1) / (m + 1)).
HWY_INLINE Vector logarithm(Vector x) {
  const hn::RebindToSigned<Floats> integers;
  const Vector one = splat(1.0F);
  const auto is_subnormal = hn::Lt(x, splat(0x1p-126F));
  const auto bits =
      hn::BitCast(integers, hn::IfThenElse(is_subnormal, hn::Mul(x, splat(0x1p23F)), x));
  const auto power = hn::ShiftRight<23>(hn::Sub(bits, hn::BitCast(integers, splat(0.70710678F))));
  const Vector m = hn::BitCast(kFloats, hn::Sub(bits, hn::ShiftLeft<23>(power)));
  const Vector n =
      hn::Sub(hn::ConvertTo(kFloats, power), hn::IfThenElseZero(is_subnormal, splat(23.0F)));
  const Vector s = hn::Div(hn::Sub(m, one), hn::Add(m, one));
  const Vector series = polynomial(hn::Mul(s, s), 2.0F / 9, 2.0F / 7, 2.0F / 5, 2.0F / 3, 2.0F);
  const Vector finite = hn::MulAdd(n, splat(0.69314718F), hn::Mul(series, s));
  // The root keeps an infinity and a NaN, and makes a NaN of what is negative.
  const Vector zero = hn::Zero(kFloats);
  const Vector special = hn::IfThenElse(hn::Eq(x, zero), splat(-kInfinity), hn::Sqrt(x));
  return hn::IfThenElse(hn::And(hn::Gt(x, zero), hn::Lt(x, splat(kInfinity))), finite, special);
}

/// ln(1 + x) = ln(u) x / (u - 1), where u is 1 + x as it is rounded. The quotient undoes that
/// rounding (Goldberg, "What Every Computer Scientist Should Know About Floating-Point
/// Arithmetic", 1991, theorem 4).
HWY_INLINE Vector logarithm_of_one_plus(Vector x) {
  const Vector sum = hn::Add(x, splat(1.0F));
  const Vector kept = hn::Sub(sum, splat(1.0F));
  const Vector correction = hn::IfThenElse(hn::Eq(kept, x), splat(1.0F), hn::Div(x, kept));
  return hn::IfThenElse(hn::Eq(kept, hn::Zero(kFloats)), x, hn::Mul(logarithm(sum), correction));
}

/// (Phi(x) - 1/2) / x as a function of x^2, where Phi is the normal distribution function. The fit
/// holds up to |x| = 5.3, within 1.7e-7 of its value. Beyond that the result is constant, so that x
/// times it passes 1/2 and the caller's clamp takes over.
HWY_INLINE Vector normal_slope(Vector square) {
  const Vector t = min_or_second(square, splat(5.3F * 5.3F));
  return hn::Div(polynomial(t, 5.71647634e-06F, 3.11146682e-04F, 5.51341036e-03F, 4.94450885e-02F,
                            3.98942214e-01F),
                 polynomial(t, 4.88770007e-07F, 1.10922709e-04F, 2.69444630e-03F, 3.72608994e-02F,
                            2.90604482e-01F, 1.0F));
}

/// erf(x) = 2 Phi(sqrt(2) x) - 1.
HWY_INLINE Vector error_function(Vector x) {
  const Vector slope = normal_slope(hn::Mul(x, hn::Add(x, x)));
  return clamp(hn::Mul(hn::Mul(x, splat(2.82842712F)), slope), splat(-1.0F), splat(1.0F));
}

/// GELU(x) = x Phi(x).
HWY_INLINE Vector gelu(Vector x) {
  const Vector area = hn::MulAdd(x, normal_slope(hn::Mul(x, x)), splat(0.5F));
  return hn::Mul(x, clamp(area, hn::Zero(kFloats), splat(1.0F)));
}

/// x (1 + tanh(u)) / 2 = x sigmoid(2u), with u = sqrt(2 / pi) (x + 0.044715 x^3).
HWY_INLINE Vector gelu_by_tanh(Vector x) {
  constexpr float kSlope = -2 * 0.79788456F;
  const Vector exponent = hn::Mul(x, polynomial(hn::Mul(x, x), 0.044715F * kSlope, kSlope));
  return hn::Div(x, one_plus_exponential(exponent));
}

}  // namespace hexrun::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
