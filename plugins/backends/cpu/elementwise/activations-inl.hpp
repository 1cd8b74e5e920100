// The formula of each activation. A new activation needs its case here, and nothing else in this
// backend: the kernel, its fusion into epilogues and its self check all follow.

// Highway includes this file once for each instruction set.
#if defined(HEXRUN_CPU_ELEMENTWISE_ACTIVATIONS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef HEXRUN_CPU_ELEMENTWISE_ACTIVATIONS_INL
#undef HEXRUN_CPU_ELEMENTWISE_ACTIVATIONS_INL
#else
#define HEXRUN_CPU_ELEMENTWISE_ACTIVATIONS_INL
#endif

#include "cpu/simd/approximations-inl.hpp"
#include "hexrun/base/activations.hpp"

HWY_BEFORE_NAMESPACE();
namespace hexrun::cpu::HWY_NAMESPACE {

#pragma GCC diagnostic push
#pragma GCC diagnostic error "-Wswitch"

template <base::ActivationKind Kind>
HWY_INLINE Vector activate(Vector x, Vector alpha, Vector beta) {
  using enum base::ActivationKind;
  const Vector zero = hn::Zero(kFloats);
  const Vector one = splat(1.0F);
  // clang-format off
  switch (Kind) {
    case kRelu:        return at_least(zero, x);
    case kClamp:       return clamp(x, alpha, beta);
    case kLeakyRelu:   return hn::IfThenElse(hn::Lt(x, zero), hn::Mul(x, alpha), x);
    case kSigmoid:     return hn::Div(one, one_plus_exponential(hn::Neg(x)));
    case kHardSigmoid: return clamp(hn::MulAdd(x, alpha, beta), zero, one);
    case kSilu:        return hn::Div(x, one_plus_exponential(hn::Neg(x)));
    case kHardSwish:   return hn::Mul(x, clamp(hn::MulAdd(x, alpha, beta), zero, one));
    case kTanh:        return hyperbolic_tangent(x);
    case kGelu:        return gelu(x);
    case kGeluTanh:    return gelu_by_tanh(x);
  }
  // clang-format on
}

#pragma GCC diagnostic pop

}  // namespace hexrun::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
