// What the micro-kernels share: the vector type, and loads and stores of a part of one.

// Highway includes this once for each instruction set.
#if defined(HEXRUN_CPU_VECTORS) == defined(HWY_TARGET_TOGGLE)
#ifdef HEXRUN_CPU_VECTORS
#undef HEXRUN_CPU_VECTORS
#else
#define HEXRUN_CPU_VECTORS
#endif

#include <hwy/highway.h>

#include "cpu/kernels.hpp"

// Unrolls a loop over a tile's registers, so that the tile never lives in memory.
#undef HEXRUN_UNROLL
#define HEXRUN_UNROLL _Pragma("GCC unroll 16")

HWY_BEFORE_NAMESPACE();
namespace hexrun::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::ScalableTag<float>;
using Vector = hn::Vec<Floats>;

inline constexpr Floats kFloats;
inline constexpr auto kLanes = static_cast<int64_t>(hn::MaxLanes(kFloats));

HWY_INLINE Vector splat(float x) { return hn::Set(kFloats, x); }
HWY_INLINE Vector load(const float* from) { return hn::LoadU(kFloats, from); }
HWY_INLINE void store(Vector v, float* to) { hn::StoreU(v, kFloats, to); }

/// Copies fewer elements than a vector has lanes, in pieces of fixed sizes, so with no call and no
/// loop.
template <class T>
HWY_INLINE void copy_part(const T* from, T* to, int64_t count) {
  HEXRUN_UNROLL
  for (int64_t piece = kLanes / 2; piece > 0; piece /= 2) {
    if ((count & piece) != 0) {
      __builtin_memcpy(to, from, piece * sizeof(T));
      from += piece;
      to += piece;
    }
  }
}

/// Loads `count` floats, at most a vector's. The other lanes are 0.
HWY_INLINE Vector load(const float* from, int64_t count) {
  if (HWY_LIKELY(count >= kLanes)) {
    return load(from);
  }
  HWY_ALIGN float lanes[kLanes] = {};
  copy_part(from, lanes, count);
  return load(lanes);
}

HWY_INLINE void store(Vector v, float* to, int64_t count) {
  if (HWY_LIKELY(count >= kLanes)) {
    store(v, to);
    return;
  }
  HWY_ALIGN float lanes[kLanes];
  store(v, lanes);
  copy_part(lanes, to, count);
}

/// `a` if it is the greater, and otherwise `b`, even if one is NaN. On x86 that is one instruction.
template <class V>
HWY_INLINE V max_or_second(V a, V b) {
#if HWY_ARCH_X86 && HWY_TARGET != HWY_SCALAR && HWY_TARGET != HWY_EMU128
  return hn::Max(a, b);
#else
  return hn::IfThenElse(hn::Gt(a, b), a, b);
#endif
}

template <class V>
HWY_INLINE V min_or_second(V a, V b) {
#if HWY_ARCH_X86 && HWY_TARGET != HWY_SCALAR && HWY_TARGET != HWY_EMU128
  return hn::Min(a, b);
#else
  return hn::IfThenElse(hn::Lt(a, b), a, b);
#endif
}

/// A NaN stays a NaN.
template <class V>
HWY_INLINE V clamp(V x, V low, V high) {
  return min_or_second(high, max_or_second(low, x));
}

/// A NaN in either gives a NaN.
HWY_INLINE Vector maximum(Vector a, Vector b) {
  return hn::IfThenElse(hn::IsNaN(a), a, max_or_second(a, b));
}

HWY_INLINE Vector minimum(Vector a, Vector b) {
  return hn::IfThenElse(hn::IsNaN(a), a, min_or_second(a, b));
}

}  // namespace hexrun::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
