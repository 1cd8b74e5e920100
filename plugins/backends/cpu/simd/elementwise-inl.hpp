// The micro-kernels of functions of one element and of two.

// Highway includes this once for each instruction set.
#if defined(HEXRUN_CPU_ELEMENTWISE) == defined(HWY_TARGET_TOGGLE)
#ifdef HEXRUN_CPU_ELEMENTWISE
#undef HEXRUN_CPU_ELEMENTWISE
#else
#define HEXRUN_CPU_ELEMENTWISE
#endif

#include "cpu/simd/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace hexrun::cpu::HWY_NAMESPACE {

/// e^x = 2^n e^r, with n whole and |r| <= ln(2)/2, where the series to r^6 is within 1.3e-7.
struct Exponential {
  HWY_INLINE explicit Exponential(Vector x) {
    // A float of this size has no fraction, so adding it rounds, and leaves n in the low bits.
    const Vector rounder = splat(0x1.8p23F + 127);
    biased_n = hn::MulAdd(x, splat(1.44269504F), rounder);
    const Vector n = hn::Sub(biased_n, rounder);
    // ln(2) in two parts, of which the first is short enough for its product with n to be exact.
    const Vector r =
        hn::NegMulAdd(n, splat(0x1.7f7d1cp-20F), hn::NegMulAdd(n, splat(0x1.62e4p-1F), x));
    series = splat(1.0F / 720);
    HEXRUN_UNROLL
    for (const float coefficient : {1.0F / 120, 1.0F / 24, 1.0F / 6, 0.5F, 1.0F, 1.0F}) {
      series = hn::MulAdd(series, r, splat(coefficient));
    }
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
  Vector series = splat(62.0F / 2835);
  HEXRUN_UNROLL
  for (const float coefficient : {-17.0F / 315, 2.0F / 15, -1.0F / 3, 1.0F}) {
    series = hn::MulAdd(series, square, splat(coefficient));
  }
  return hn::IfThenElse(hn::Lt(square, splat(0.1F)), hn::Mul(series, x), far);
}

template <Unary::Kind Kind>
HWY_INLINE Vector apply(Vector x, Vector alpha, Vector beta) {
  // With a whole half, the largest float under a half would be rounded up.
  constexpr float kUnderHalf = 0x1.fffffep-2F;
  const Vector zero = hn::Zero(kFloats);
  const Vector one = splat(1.0F);
  // clang-format off
  switch (Kind) {
    case Unary::kIdentity:    return x;
    case Unary::kClamp:       return clamp(x, alpha, beta);
    case Unary::kLeakyRelu:   return hn::IfThenElse(hn::Lt(x, zero), hn::Mul(x, alpha), x);
    case Unary::kHardSigmoid: return clamp(hn::MulAdd(x, alpha, beta), zero, one);
    case Unary::kHardSwish:   return hn::Mul(x, clamp(hn::MulAdd(x, alpha, beta), zero, one));
    case Unary::kSigmoid:     return hn::Div(one, one_plus_exponential(hn::Neg(x)));
    case Unary::kSilu:        return hn::Div(x, one_plus_exponential(hn::Neg(x)));
    case Unary::kTanh:        return hyperbolic_tangent(x);
    case Unary::kExp:         return exponential(x);
    case Unary::kNeg:         return hn::Neg(x);
    case Unary::kAbs:         return hn::Abs(x);
    case Unary::kRoundAway:   return hn::Trunc(hn::Add(x, hn::CopySign(splat(kUnderHalf), x)));
    case Unary::kSqrt:        return hn::Sqrt(x);
  }
  // clang-format on
}

template <Unary::Kind Kind = Unary::kIdentity>
void unary(Unary function, Extent extent, ConstRows input, Rows output) {
  if constexpr (Kind < Unary::kSqrt) {
    if (function.kind != Kind) {
      return unary<static_cast<Unary::Kind>(Kind + 1)>(function, extent, input, output);
    }
  }
  const Vector alpha = splat(function.alpha);
  const Vector beta = splat(function.beta);
  for (int64_t row = 0; row < extent.rows; ++row) {
    const float* from = input.data + row * input.stride;
    float* to = output.data + row * output.stride;
    for (int64_t i = 0; i < extent.columns; i += kLanes) {
      const int64_t left = extent.columns - i;
      store(apply<Kind>(load(from + i, left), alpha, beta), to + i, left);
    }
  }
}

template <Binary Kind>
HWY_INLINE Vector apply(Vector a, Vector b) {
  // clang-format off
  switch (Kind) {
    case Binary::kAdd: return hn::Add(a, b);
    case Binary::kSub: return hn::Sub(a, b);
    case Binary::kMul: return hn::Mul(a, b);
    case Binary::kDiv: return hn::Div(a, b);
    case Binary::kMax: return maximum(a, b);
    case Binary::kMin: return minimum(a, b);
  }
  // clang-format on
}

template <Binary Kind = Binary::kAdd>
void binary(Binary function, Extent extent, BinaryOperand a, BinaryOperand b, Rows output) {
  if constexpr (Kind < Binary::kMin) {
    if (function != Kind) {
      return binary<static_cast<Binary>(static_cast<int>(Kind) + 1)>(function, extent, a, b,
                                                                     output);
    }
  }
  for (int64_t row = 0; row < extent.rows; ++row) {
    const float* first = a.rows.data + row * a.rows.stride;
    const float* second = b.rows.data + row * b.rows.stride;
    float* to = output.data + row * output.stride;
    for (int64_t i = 0; i < extent.columns; i += kLanes) {
      const int64_t left = extent.columns - i;
      store(apply<Kind>(a.repeats ? splat(*first) : load(first + i, left),
                        b.repeats ? splat(*second) : load(second + i, left)),
            to + i, left);
    }
  }
}

}  // namespace hexrun::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
