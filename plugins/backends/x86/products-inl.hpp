// x86's instructions for integer products, and its tables of micro-kernels.
// Highway includes this once for each instruction set.
#if defined(HEXRUN_X86_PRODUCTS) == defined(HWY_TARGET_TOGGLE)
#ifdef HEXRUN_X86_PRODUCTS
#undef HEXRUN_X86_PRODUCTS
#else
#define HEXRUN_X86_PRODUCTS
#endif

#include "cpu/simd/table-inl.hpp"

#if HWY_TARGET <= HWY_SSE4

HWY_BEFORE_NAMESPACE();
namespace hexrun::cpu::HWY_NAMESPACE {

struct PairStep {
  static constexpr Word kWord = Word::kPair;

  static HWY_INLINE Vector add(Vector sum, Vector input, Vector weights) {
#if HWY_TARGET == HWY_AVX2
    // As in `add_product`, the sum is tied to its register.
    __m256 tied = sum.raw;
    asm("vpmaddwd %2, %1, %%ymm15\n\tvpaddd %%ymm15, %0, %0"
        : "+x"(tied)
        : "x"(input.raw), "x"(weights.raw)
        : "xmm15");
    return Vector{tied};
#else
    const auto bits = [](Vector v) HWY_ATTR { return hn::BitCast(kIntegers, v); };
#if HWY_TARGET == HWY_AVX3
    const IntegerVector products{_mm512_madd_epi16(bits(input).raw, bits(weights).raw)};
#else
    const IntegerVector products{_mm_madd_epi16(bits(input).raw, bits(weights).raw)};
#endif
    return hn::BitCast(kFloats, hn::Add(bits(sum), products));
#endif
  }
};

inline constexpr Kernels kKernels = kernels_with<Broadcast<FloatStep>, Broadcast<PairStep>>();

#if HWY_TARGET <= HWY_AVX2

/// The inputs of quads are unsigned. AVX2's form of each instruction has another encoding.
template <Word Kind>
struct VnniStep {
  static constexpr Word kWord = Kind;

  static HWY_INLINE Vector add(Vector sum, Vector input, Vector weights) {
    auto tied = sum.raw;
    if constexpr (Kind == Word::kPair && HWY_TARGET == HWY_AVX3) {
      asm("vpdpwssd %2, %1, %0" : "+v"(tied) : "v"(input.raw), "v"(weights.raw));
    } else if constexpr (HWY_TARGET == HWY_AVX3) {
      asm("vpdpbusd %2, %1, %0" : "+v"(tied) : "v"(input.raw), "v"(weights.raw));
    } else if constexpr (Kind == Word::kPair) {
      asm("%{vex%} vpdpwssd %2, %1, %0" : "+x"(tied) : "x"(input.raw), "x"(weights.raw));
    } else {
      asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(tied) : "x"(input.raw), "x"(weights.raw));
    }
    return Vector{tied};
  }
};

inline constexpr Kernels kVnniKernels =
    kernels_with<Broadcast<FloatStep>, Broadcast<VnniStep<Word::kPair>>>(
        {.gemm = gemm<Broadcast<VnniStep<Word::kQuad>>>, .gain = 2});

#endif

}  // namespace hexrun::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
#endif
