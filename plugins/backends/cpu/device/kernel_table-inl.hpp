// Gathers every subject's micro-kernels, for the instruction set that is being compiled.

// Highway includes this file once for each instruction set.
#if defined(HEXRUN_CPU_DEVICE_KERNEL_TABLE_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef HEXRUN_CPU_DEVICE_KERNEL_TABLE_INL
#undef HEXRUN_CPU_DEVICE_KERNEL_TABLE_INL
#else
#define HEXRUN_CPU_DEVICE_KERNEL_TABLE_INL
#endif

#include "cpu/compact/int8-inl.hpp"
#include "cpu/copy/kernels-inl.hpp"
#include "cpu/gemm/dots-inl.hpp"
#include "cpu/runtime/kernel_table.hpp"

HWY_BEFORE_NAMESPACE();
namespace hexrun::cpu::HWY_NAMESPACE {

// `layer_kernels.cpp` and `tensor_kernels.cpp` define these, so that the three compile in parallel.
extern const AttentionKernels kAttentionKernels;
extern const DepthwiseKernels kDepthwiseKernels;
extern const DoubleKernels kDoubleKernels;
extern const ElementwiseKernels kElementwiseKernels;
extern const FourierKernels kFourierKernels;
extern const NormalizationKernels kNormalizationKernels;
extern const QuantizationKernels kQuantizationKernels;
extern const ReductionKernels kReductionKernels;
extern const SamplingKernels kSamplingKernels;
extern const WinogradTable kWinogradTable;

/// Only the multiplies differ between architectures. The result must initialise a constant, so that
/// no instruction which the CPU may lack is run to make the table.
constexpr Kernels kernels_with(const GemmTable& gemm, const CompactTable& compact) {
  return {
      .lanes = kLanes,
      .attention = &kAttentionKernels,
      .compact = &compact,
      .copy = &kCopyKernels,
      .depthwise = &kDepthwiseKernels,
      .dots = &kDotsRow,
      .doubles = &kDoubleKernels,
      .elementwise = &kElementwiseKernels,
      .fourier = &kFourierKernels,
      .gemm = &gemm,
      .normalization = &kNormalizationKernels,
      .quantization = &kQuantizationKernels,
      .reduction = &kReductionKernels,
      .sampling = &kSamplingKernels,
      .winograd = &kWinogradTable,
  };
}

#if HWY_TARGET == HWY_SCALAR || HWY_TARGET == HWY_EMU128

/// The int8 row is no faster than the int16 one. It is here so that any machine can test that path.
inline constexpr std::array kPlainGemmRows{
    gemm_row<Broadcast<F32Multiply>, 2, 2 * kLanes>("f32"),
    gemm_row<Broadcast<PortableDotProduct<int16_t, int16_t>>, 2, 2 * kLanes>("int16"),
    gemm_row<Broadcast<PortableDotProduct<uint8_t, int8_t>>, 2, 2 * kLanes>("int8"),
};
inline constexpr GemmTable kPlainGemmTable{kPlainGemmRows};
using PlainDot = LaneDot<PortableDotProduct<uint8_t, int8_t>>;
inline constexpr Kernels kPlainKernels = kernels_with(kPlainGemmTable, kCompactTable<PlainDot>);

#endif

}  // namespace hexrun::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

// Highway's plain target has one of two names, depending on the compiler.
#if HWY_TARGET == HWY_SCALAR || HWY_TARGET == HWY_EMU128
namespace hexrun::cpu {
using HWY_NAMESPACE::kPlainKernels;
}
#endif

#endif
