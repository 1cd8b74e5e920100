// x86's dot products of codes and signed bytes, without VNNI. `compact/int8-inl.hpp` has their
// contract.

// Highway includes this file once for each instruction set.
#if defined(HEXRUN_CPU_ARCH_X86_DOTS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef HEXRUN_CPU_ARCH_X86_DOTS_INL
#undef HEXRUN_CPU_ARCH_X86_DOTS_INL
#else
#define HEXRUN_CPU_ARCH_X86_DOTS_INL
#endif

#include "cpu/compact/int8-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace hexrun::cpu::HWY_NAMESPACE {

#if HWY_TARGET <= HWY_SSE4

using Shorts = hn::Repartition<int16_t, Integers>;

/// `pmaddubsw`: the sum of each two neighbouring products of an unsigned and a signed byte.
HWY_INLINE IntegerVector multiply_byte_pairs(IntegerVector unsigned_bytes, IntegerVector x) {
#if HWY_TARGET == HWY_AVX3
  return IntegerVector{_mm512_maddubs_epi16(unsigned_bytes.raw, x.raw)};
#elif HWY_TARGET == HWY_AVX2
  return IntegerVector{_mm256_maddubs_epi16(unsigned_bytes.raw, x.raw)};
#else
  return IntegerVector{_mm_maddubs_epi16(unsigned_bytes.raw, x.raw)};
#endif
}

/// `pmaddwd` by ones: the sum of each two neighbouring int16.
HWY_INLINE IntegerVector add_short_pairs(IntegerVector shorts) {
  const auto ones = hn::Set(Shorts(), 1);
#if HWY_TARGET == HWY_AVX3
  return IntegerVector{_mm512_madd_epi16(shorts.raw, ones.raw)};
#elif HWY_TARGET == HWY_AVX2
  return IntegerVector{_mm256_madd_epi16(shorts.raw, ones.raw)};
#else
  return IntegerVector{_mm_madd_epi16(shorts.raw, ones.raw)};
#endif
}

/// A group's sums fit 16 bits: each has 16 products of at most 15 x 127. So four products cost two
/// instructions, and are widened only once for each group.
struct Dot4ByShorts {
  static constexpr bool kTakesSignedCodes = false;
  static constexpr int kRows = 6;

  static HWY_INLINE IntegerVector start(IntegerVector codes, IntegerVector x) {
    return multiply_byte_pairs(codes, x);
  }
  static HWY_INLINE IntegerVector add(IntegerVector sum, IntegerVector codes, IntegerVector x) {
#if HWY_TARGET == HWY_AVX2
    // As in the GEMM, assembly ties the sum to its register.
    __m256i tied = sum.raw;
    asm("vpmaddubsw %2, %1, %%ymm15\n\tvpaddw %%ymm15, %0, %0"
        : "+x"(tied)
        : "x"(codes.raw), "x"(x.raw)
        : "xmm15");
    return IntegerVector{tied};
#else
    return hn::BitCast(kIntegers, hn::Add(hn::BitCast(Shorts(), sum),
                                          hn::BitCast(Shorts(), multiply_byte_pairs(codes, x))));
#endif
  }
  static HWY_INLINE IntegerVector finish(IntegerVector sum) { return add_short_pairs(sum); }
};

/// With codes of 8 bits `pmaddubsw` would saturate. So they are made signed, and each gives its
/// sign to the input: w x = |w| (x sign w). Two such products are at most 2 x 128 x 127.
struct SignedBytesByMagnitude {
  static HWY_INLINE IntegerVector multiply_add(IntegerVector sum, IntegerVector weights,
                                               IntegerVector x) {
    const hn::Repartition<int8_t, Integers> bytes;
    const auto magnitudes = hn::BitCast(kIntegers, hn::Abs(hn::BitCast(bytes, weights)));
#if HWY_TARGET == HWY_AVX3
    const IntegerVector signed_x{_mm512_mask_sub_epi8(x.raw, _mm512_movepi8_mask(weights.raw),
                                                      _mm512_setzero_si512(), x.raw)};
#elif HWY_TARGET == HWY_AVX2
    const IntegerVector signed_x{_mm256_sign_epi8(x.raw, weights.raw)};
#else
    const IntegerVector signed_x{_mm_sign_epi8(x.raw, weights.raw)};
#endif
    auto total = hn::Add(sum, add_short_pairs(multiply_byte_pairs(magnitudes, signed_x))).raw;
    asm("" : "+v"(total));  // Otherwise GCC reorders the sums, and spills the products.
    return IntegerVector{total};
  }
};

struct Dot8ByMagnitude : LaneDot<SignedBytesByMagnitude, /*TakesSignedCodes=*/true> {
  static constexpr int kRows = 4;
};

#endif

}  // namespace hexrun::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
