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

/// With these kinds of tile. Use it for a constant, so that no instruction which the CPU may lack
/// is run to make the table.
template <class FloatKind, class PairKind>
constexpr Kernels kernels_with(QuadKernels quads = {}, HalfKernels halves = {}) {
  return {
      .lanes = kLanes,
      .tile_rows = kTileRows,
      .panel_width = kPanelWidth,
      .gemm = gemm<FloatKind>,
      .gemm_pairs = gemm<PairKind>,
      .quads = quads,
      .halves = halves,
      .winograd = kWinogradKernels,
      .energies = energies,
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
      .flip_bytes = flip_bytes,
      .transpose = transpose,
      .reduce_rows = reduce_rows,
      .reduce_columns = reduce_columns,
  };
}

#if HWY_TARGET == HWY_SCALAR || HWY_TARGET == HWY_EMU128
/// It has quads, for no gain, so that their way is tested on any machine.
inline constexpr Kernels kPlainKernels =
    kernels_with<Broadcast<FloatStep>, Broadcast<PortableStep<Word::kPair>>>(
        {.gemm = gemm<Broadcast<PortableStep<Word::kQuad>>>});
#endif

}  // namespace hexrun::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_TARGET == HWY_SCALAR || HWY_TARGET == HWY_EMU128
namespace hexrun::cpu {
using HWY_NAMESPACE::kPlainKernels;
}
#endif

#endif
