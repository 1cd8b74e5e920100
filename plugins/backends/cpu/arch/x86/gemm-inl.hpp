// x86's GEMM micro-kernels: its integer dot products, and the table's rows for each instruction
// set.

// Highway includes this file once for each instruction set.
#if defined(HEXRUN_CPU_ARCH_X86_GEMM_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef HEXRUN_CPU_ARCH_X86_GEMM_INL
#undef HEXRUN_CPU_ARCH_X86_GEMM_INL
#else
#define HEXRUN_CPU_ARCH_X86_GEMM_INL
#endif

#include "cpu/arch/x86/byte_gemm-inl.hpp"
#include "cpu/device/kernel_table-inl.hpp"

namespace hexrun::cpu::N_AVX2 {
extern const FastGemmKernels kFastGemmKernels;
}

HWY_BEFORE_NAMESPACE();
namespace hexrun::cpu::HWY_NAMESPACE {

inline constexpr const FastGemmKernels* kFastGemm =
    HWY_TARGET <= HWY_AVX2 ? &N_AVX2::kFastGemmKernels : nullptr;

#if HWY_TARGET <= HWY_SSE4

/// With 6 rows, the accumulators, a row of B and one broadcast of A fill 15 of 16 registers, or 29
/// of AVX-512's 32.
inline constexpr int kNr = (HWY_TARGET <= HWY_AVX3 ? 4 : 2) * kLanes;

/// `pmaddwd`.
struct Int16Madd : LaneDotProduct<int16_t, int16_t> {
  static HWY_INLINE IntegerVector multiply_add(IntegerVector sum, IntegerVector a,
                                               IntegerVector b) {
#if HWY_TARGET == HWY_AVX2
    // As for floats, assembly ties the sum to its register.
    __m256i tied = sum.raw;
    asm("vpmaddwd %2, %1, %%ymm15\n\tvpaddd %%ymm15, %0, %0"
        : "+x"(tied)
        : "x"(a.raw), "x"(b.raw)
        : "xmm15");
    return IntegerVector{tied};
#elif HWY_TARGET == HWY_AVX3
    return hn::Add(sum, IntegerVector{_mm512_madd_epi16(a.raw, b.raw)});
#else
    return hn::Add(sum, IntegerVector{_mm_madd_epi16(a.raw, b.raw)});
#endif
  }
};

inline constexpr GemmKernel kF32Row = gemm_row<Broadcast<F32Multiply>, 6, kNr>("f32");

inline constexpr std::array kGemmRows{
    kF32Row,
    gemm_row<Broadcast<Int16Madd>, 6, kNr>("int16_pmaddwd"),
    byte_pair_row<kNr>("int8_pmaddubsw"),
};
inline constexpr GemmTable kGemmTable{.rows = kGemmRows, .fast = kFastGemm};
inline constexpr Kernels kKernels =
    kernels_with(kGemmTable, kCompactTable<Dot4ByShorts, Dot8ByMagnitude>);

#endif
#if HWY_TARGET <= HWY_AVX2

/// VNNI's `vpdpwssd` and `vpdpbusd`. AVX-VNNI has the same instructions in the VEX encoding.
template <class A, class B>
struct Vnni : LaneDotProduct<A, B> {
  static HWY_INLINE IntegerVector multiply_add(IntegerVector sum, IntegerVector a,
                                               IntegerVector b) {
    constexpr bool kIsInt16 = sizeof(A) == 2;
    auto tied = sum.raw;
    if constexpr (kIsInt16 && HWY_TARGET == HWY_AVX3) {
      asm("vpdpwssd %2, %1, %0" : "+v"(tied) : "v"(a.raw), "v"(b.raw));
    } else if constexpr (HWY_TARGET == HWY_AVX3) {
      asm("vpdpbusd %2, %1, %0" : "+v"(tied) : "v"(a.raw), "v"(b.raw));
    } else if constexpr (kIsInt16) {
      asm("%{vex%} vpdpwssd %2, %1, %0" : "+x"(tied) : "x"(a.raw), "x"(b.raw));
    } else {
      asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(tied) : "x"(a.raw), "x"(b.raw));
    }
    return IntegerVector{tied};
  }
};

inline constexpr std::array kVnniGemmRows{
    kF32Row,
    gemm_row<Broadcast<Vnni<int16_t, int16_t>>, 6, kNr>("int16_vpdpwssd"),
    gemm_row<Broadcast<Vnni<uint8_t, int8_t>>, 6, kNr>("int8_vpdpbusd", /*speedup=*/2),
};
inline constexpr GemmTable kVnniGemmTable{.rows = kVnniGemmRows, .fast = kFastGemm};
using VnniDot = LaneDot<Vnni<uint8_t, int8_t>>;
inline constexpr Kernels kVnniKernels = kernels_with(kVnniGemmTable, kCompactTable<VnniDot>);

#endif

}  // namespace hexrun::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
