// What all micro-kernels share: Highway's vector types, loads and stores of a partial vector, and
// minima and maxima with a defined answer for NaN.

// Highway includes this file once for each instruction set.
#if defined(HEXRUN_CPU_SIMD_VECTOR_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef HEXRUN_CPU_SIMD_VECTOR_INL
#undef HEXRUN_CPU_SIMD_VECTOR_INL
#else
#define HEXRUN_CPU_SIMD_VECTOR_INL
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <array>
#include <utility>

#include "cpu/runtime/rows.hpp"

// `HEXRUN_UNROLL` unrolls a loop over a tile's registers, so that the tile never lives in memory.
// `HEXRUN_SIMD_LOOP` has the compiler vectorise a loop of plain C++, whose iterations must be
// independent. That suits work that memory bounds, in many types.
//
// The plain kernels are there to check the others, so they stay small instead. So do all kernels
// under a sanitizer, whose checks would make an unrolled tile take many minutes to compile.
#undef HEXRUN_UNROLL
#undef HEXRUN_SIMD_LOOP
#if HWY_TARGET == HWY_SCALAR || HWY_TARGET == HWY_EMU128 || HWY_IS_ASAN || HWY_IS_TSAN
#define HEXRUN_UNROLL _Pragma("GCC unroll 1")
#define HEXRUN_SIMD_LOOP
#else
#define HEXRUN_UNROLL _Pragma("GCC unroll 32")
#define HEXRUN_SIMD_LOOP _Pragma("omp simd")
#endif

// Goes after the parameters of a lambda that holds a tile's registers, and is called more than
// once.
#undef HEXRUN_INLINE_LAMBDA
#define HEXRUN_INLINE_LAMBDA __attribute__((always_inline))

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

/// Whether a kernel has a faster form for the inside of an image. The plain ones have none.
inline constexpr bool kHasInteriorForms = HWY_TARGET != HWY_SCALAR && HWY_TARGET != HWY_EMU128;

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

/// Joins arrays into one, for a table whose rows come in families.
template <class Row, size_t... Sizes>
constexpr auto joined(const std::array<Row, Sizes>&... families) {
  std::array<Row, (Sizes + ...)> all{};
  auto next = all.begin();
  ((next = std::copy(families.begin(), families.end(), next)), ...);
  return all;
}

/// Returns sum + a x b. With AVX2's 16 registers, GCC moves and spills the accumulators of an
/// unrolled tile unless assembly ties each to its own register.
HWY_INLINE Vector multiply_add(Vector sum, Vector a, Vector b) {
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

HWY_INLINE float sum_of_lanes(Vector v) { return hn::GetLane(hn::SumOfLanes(kFloats, v)); }

/// These give every lane the result. Highway's emulated vectors start from the extreme finite
/// float, and so would lose an infinity that fills the vector.
HWY_INLINE Vector max_of_lanes(Vector v) {
#if HWY_TARGET == HWY_EMU128
  return splat(*std::max_element(v.raw, v.raw + kLanes));
#else
  return hn::MaxOfLanes(kFloats, v);
#endif
}

HWY_INLINE Vector min_of_lanes(Vector v) {
#if HWY_TARGET == HWY_EMU128
  return splat(*std::min_element(v.raw, v.raw + kLanes));
#else
  return hn::MinOfLanes(kFloats, v);
#endif
}

/// Copies fewer than `kLanes` elements. The pieces have fixed sizes, so there is no call and no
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
#elif HWY_TARGET == HWY_AVX2
  return Vector{
      _mm256_maskload_ps(from, hn::VecFromMask(kIntegers, hn::FirstN(kIntegers, count)).raw)};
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

/// Stores the first `count` lanes, or all of them if there are fewer.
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

/// Stores `function(vector)` of each element. The output may be exactly the input.
template <class Function>
HWY_INLINE void map_rows(Extent extent, ConstRows input, Rows output, const Function& function) {
  if (input.stride == extent.columns && output.stride == extent.columns) {
    extent = {1, extent.rows * extent.columns};
  }
  for (int64_t row = 0; row < extent.rows; ++row) {
    const float* from = input.data + row * input.stride;
    fill_row(output.data + row * output.stride, extent.columns,
             [=](int64_t i, int64_t count) HWY_ATTR { return function(load(from + i, count)); });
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

/// Returns `a` if it is the greater, and otherwise `b`, even if one is NaN. On x86 that is one
/// instruction.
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

/// In `at_least`, `at_most` and `clamp`, a NaN in `x` stays a NaN. NEON's instructions keep a NaN
/// in either operand.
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

/// Returns x / scale within [low, high], with a NaN as `low`. Quantisation divides, because a
/// product with the reciprocal would round some ties the other way.
HWY_INLINE Vector divide_and_saturate(Vector x, Vector scale, Vector low, Vector high) {
  return min_or_second(max_or_second(hn::Div(x, scale), low), high);
}

/// In `maximum` and `minimum`, a NaN in either operand gives a NaN.
HWY_INLINE Vector maximum(Vector a, Vector b) {
  return hn::IfThenElse(hn::IsNaN(a), a, max_or_second(a, b));
}

HWY_INLINE Vector minimum(Vector a, Vector b) {
  return hn::IfThenElse(hn::IsNaN(a), a, min_or_second(a, b));
}

}  // namespace hexrun::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
