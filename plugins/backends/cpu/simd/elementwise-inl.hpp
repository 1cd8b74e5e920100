// The micro-kernels of functions of one element and of two.

// Highway includes this once for each instruction set.
#if defined(HEXRUN_CPU_ELEMENTWISE) == defined(HWY_TARGET_TOGGLE)
#ifdef HEXRUN_CPU_ELEMENTWISE
#undef HEXRUN_CPU_ELEMENTWISE
#else
#define HEXRUN_CPU_ELEMENTWISE
#endif

#include "cpu/simd/functions-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace hexrun::cpu::HWY_NAMESPACE {

/// A byte has no -0, which adding 0 takes away.
HWY_INLINE Vector snap(Vector x, Vector step, Vector least) {
  const Vector steps = hn::Round(steps_within(x, step, least, hn::Add(least, splat(255))));
  return hn::Mul(hn::Add(steps, hn::Zero(kFloats)), step);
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
    case Unary::kExpm1:       return exponential_minus_one(x);
    case Unary::kLog:         return logarithm(x);
    case Unary::kLog1p:       return logarithm_of_one_plus(x);
    case Unary::kErf:         return error_function(x);
    case Unary::kGelu:        return gelu(x);
    case Unary::kGeluTanh:    return gelu_by_tanh(x);
    case Unary::kNeg:         return hn::Neg(x);
    case Unary::kAbs:         return hn::Abs(x);
    case Unary::kRoundAway:   return hn::Trunc(hn::Add(x, hn::CopySign(splat(kUnderHalf), x)));
    case Unary::kSnap:        return snap(x, alpha, beta);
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
  if (input.stride == extent.columns && output.stride == extent.columns) {
    extent = {1, extent.rows * extent.columns};
  }
  for (int64_t row = 0; row < extent.rows; ++row) {
    const float* from = input.data + row * input.stride;
    fill_row(output.data + row * output.stride, extent.columns,
             [=](int64_t i, int64_t count)
                 HWY_ATTR { return apply<Kind>(load(from + i, count), alpha, beta); });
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
    case Binary::kPrelu: return hn::IfThenElse(hn::Lt(a, hn::Zero(kFloats)), hn::Mul(a, b), a);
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
    fill_row(output.data + row * output.stride, extent.columns,
             [=](int64_t i, int64_t count) HWY_ATTR {
               return apply<Kind>(a.repeats ? splat(*first) : load(first + i, count),
                                  b.repeats ? splat(*second) : load(second + i, count));
             });
  }
}

inline void blend(float weight, bool adds, Extent extent, ConstRows input, Rows output) {
  for (int64_t row = 0; row < extent.rows; ++row) {
    const float* from = input.data + row * input.stride;
    float* to = output.data + row * output.stride;
    fill_row(to, extent.columns, [=](int64_t i, int64_t count) HWY_ATTR {
      const Vector x = load(from + i, count);
      return adds ? hn::MulAdd(x, splat(weight), load(to + i, count)) : hn::Mul(x, splat(weight));
    });
  }
}

}  // namespace hexrun::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
