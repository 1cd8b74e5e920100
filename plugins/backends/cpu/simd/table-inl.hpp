// The table of all the micro-kernels, for the instruction set that is being compiled.

// Highway includes this once for each instruction set.
#if defined(HEXRUN_CPU_TABLE) == defined(HWY_TARGET_TOGGLE)
#ifdef HEXRUN_CPU_TABLE
#undef HEXRUN_CPU_TABLE
#else
#define HEXRUN_CPU_TABLE
#endif

#include "cpu/simd/bytes-inl.hpp"
#include "cpu/simd/depthwise-inl.hpp"
#include "cpu/simd/elementwise-inl.hpp"
#include "cpu/simd/gemm-inl.hpp"
#include "cpu/simd/normalize-inl.hpp"
#include "cpu/simd/reduce-inl.hpp"
#include "cpu/simd/transpose-inl.hpp"
#include "cpu/simd/vectors-inl.hpp"
#include "cpu/simd/window-inl.hpp"
#include "cpu/simd/winograd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace hexrun::cpu::HWY_NAMESPACE {

/// Data and not a function, so that reading it runs no instruction which the CPU may lack.
template <Arithmetic Pairs = Arithmetic::kPairs>
inline constexpr Kernels kKernels{
    .lanes = kLanes,
    .tile_rows = kTileRows,
    .panel_width = kPanelWidth,
    .gemm = gemm<Arithmetic::kFloats>,
    .gemm_pairs = gemm<Pairs>,
    .winograd = kWinogradKernels,
    .depthwise = kDepthwiseKernels,
    .window = window,
    .unary = unary<>,
    .binary = binary<>,
    .softmax = softmax,
    .layer_norm = layer_norm,
    .blend = blend,
    .quantize = quantize,
    .dequantize = dequantize,
    .widen = widen,
    .transpose = transpose,
    .reduce_rows = reduce_rows,
    .reduce_columns = reduce_columns,
};

}  // namespace hexrun::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
