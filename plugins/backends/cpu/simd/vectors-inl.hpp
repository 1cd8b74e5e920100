// What the micro-kernels share: the vector type, and loads and stores of a part of one.

// Highway includes this once for each instruction set.
#if defined(HEXRUN_CPU_VECTORS) == defined(HWY_TARGET_TOGGLE)
#ifdef HEXRUN_CPU_VECTORS
#undef HEXRUN_CPU_VECTORS
#else
#define HEXRUN_CPU_VECTORS
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <array>
#include <utility>

#include "cpu/kernels.hpp"
#include "cpu/pace.hpp"

// Unrolls a loop over a tile's registers, so that the tile never lives in memory.
#undef HEXRUN_UNROLL
#define HEXRUN_UNROLL _Pragma("GCC unroll 32")

// Hides a variable's value, so that the compiler does not keep many values derived from it instead.
#undef HEXRUN_KEEP_IN_REGISTER
#define HEXRUN_KEEP_IN_REGISTER(variable) asm("" : "+r"(variable))

HWY_BEFORE_NAMESPACE();
namespace hexrun::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::ScalableTag<float>;
using Vector = hn::Vec<Floats>;

inline constexpr Floats kFloats;
inline constexpr auto kLanes = static_cast<int64_t>(hn::MaxLanes(kFloats));

using Integers = hn::RebindToSigned<Floats>;
using IntegerVector = hn::Vec<Integers>;
inline constexpr Integers kIntegers;

/// Calls `visit` with each index below `Count`, as a type, so that it is a constant there.
template <int Count, class Visit>
HWY_INLINE void for_each_index(const Visit& visit) {
  if constexpr (Count > 0) {
    for_each_index<Count - 1>(visit);
    visit(std::integral_constant<int, Count - 1>());
  }
}

/// With only 16 registers, GCC moves and spills the sums of an unrolled tile unless each is tied to
/// its own.
HWY_INLINE Vector add_product(Vector sum, Vector a, Vector b) {
#if HWY_TARGET == HWY_AVX2
  __m256 tied = sum.raw;
  asm("vfmadd231ps %2, %1, %0" : "+x"(tied) : "x"(a.raw), "x"(b.raw));
  return Vector{tied};
#else
  return hn::MulAdd(a, b, sum);
#endif
}

HWY_INLINE Vector splat(float x) { return hn::Set(kFloats, x); }
HWY_INLINE Vector load(const float* from) { return hn::LoadU(kFloats, from); }
HWY_INLINE void store(Vector v, float* to) { hn::StoreU(v, kFloats, to); }

/// For NEON, GCC would load the float and then spread it, in two instructions.
HWY_INLINE Vector load_splat(const float* from, int index) {
#if HWY_TARGET == HWY_NEON
  HEXRUN_KEEP_IN_REGISTER(from);
  float32x4_t all;
  asm("ld1r {%0.4s}, %1" : "=w"(all) : "Q"(from[index]));
  return Vector(all);
#else
  return splat(from[index]);
#endif
}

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

/// Loads `count` floats, from one to a vector's. The other lanes are 0.
HWY_INLINE Vector load(const float* from, int64_t count) {
  if (HWY_LIKELY(count >= kLanes)) {
    return load(from);
  }
#if HWY_TARGET == HWY_AVX3
  return hn::MaskedLoad(hn::FirstN(kFloats, count), kFloats, from);
#elif HWY_TARGET == HWY_NEON
  float32x4_t part = vld1q_lane_f32(from, vdupq_n_f32(0), 0);
  part = count > 1 ? vld1q_lane_f32(from + 1, part, 1) : part;
  return Vector(count > 2 ? vld1q_lane_f32(from + 2, part, 2) : part);
#else
  HWY_ALIGN float lanes[kLanes] = {};
  copy_part(from, lanes, count);
  return load(lanes);
#endif
}

HWY_INLINE void store(Vector v, float* to, int64_t count) {
  if (HWY_LIKELY(count >= kLanes)) {
    store(v, to);
    return;
  }
#if HWY_TARGET == HWY_AVX3
  hn::BlendedStore(v, hn::FirstN(kFloats, count), kFloats, to);
#elif HWY_TARGET == HWY_NEON
  vst1q_lane_f32(to, v.raw, 0);
  if (count > 1) {
    vst1q_lane_f32(to + 1, v.raw, 1);
  }
  if (count > 2) {
    vst1q_lane_f32(to + 2, v.raw, 2);
  }
#else
  HWY_ALIGN float lanes[kLanes];
  store(v, lanes);
  copy_part(lanes, to, count);
#endif
}

/// Stores `make(index, count)` along a row. Two vectors at a time hide a long function's latency.
template <class Make>
HWY_INLINE void fill_row(float* to, int64_t columns, const Make& make) {
  int64_t i = 0;
  for (; i + 2 * kLanes <= columns; i += 2 * kLanes) {
    const Vector first = make(i, kLanes);
    const Vector second = make(i + kLanes, kLanes);
    store(first, to + i);
    store(second, to + i + kLanes);
  }
  for (; i < columns; i += kLanes) {
    store(make(i, columns - i), to + i, columns - i);
  }
}

/// Calls `visit(index, count)` for each vector of a row, with a constant count for all but the
/// last.
template <class Visit>
HWY_INLINE void for_each_vector(int64_t columns, const Visit& visit) {
  int64_t i = 0;
  for (; i + 2 * kLanes <= columns; i += 2 * kLanes) {
    visit(i, kLanes);
    visit(i + kLanes, kLanes);
  }
  for (; i < columns; i += kLanes) {
    visit(i, columns - i);
  }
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

/// In these three a NaN in `x` stays a NaN. NEON's instructions keep one in either operand.
template <class V>
HWY_INLINE V at_least(V low, V x) {
#if HWY_TARGET == HWY_NEON
  asm("fmax %0.4s, %0.4s, %1.4s" : "+w"(x.raw) : "w"(low.raw));
  return x;
#else
  return max_or_second(low, x);
#endif
}

template <class V>
HWY_INLINE V at_most(V high, V x) {
#if HWY_TARGET == HWY_NEON
  asm("fmin %0.4s, %0.4s, %1.4s" : "+w"(x.raw) : "w"(high.raw));
  return x;
#else
  return min_or_second(high, x);
#endif
}

template <class V>
HWY_INLINE V clamp(V x, V low, V high) {
  return at_most(high, at_least(low, x));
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
