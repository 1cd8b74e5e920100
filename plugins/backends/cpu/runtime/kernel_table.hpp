// The micro-kernels of one instruction set.
//
// Each subject declares its own table in `SUBJECT/kernels.hpp`, and fills it in an `-inl.hpp` file
// beside that. `device/kernel_table-inl.hpp` gathers them.
//
// A micro-kernel takes pointers, sizes and strides, touches no memory beyond what those describe,
// and cannot fail. There are two exceptions. Those that take rows of any length call
// `poll_cancellation`, which may throw, and an integer division throws if its divisor is 0.
#pragma once

#include <cstdint>

namespace hexrun::cpu {

struct AttentionKernels;
struct CompactTable;
struct CopyKernels;
struct DepthwiseKernels;
struct DoubleKernels;
struct ElementwiseKernels;
struct FourierKernels;
struct GemmKernel;
struct GemmTable;
struct NormalizationKernels;
struct QuantizationKernels;
struct ReductionKernels;
struct SamplingKernels;
struct WinogradTable;

/// No instruction set has more floats in a vector.
inline constexpr int64_t kMaxLanes = 16;

struct Kernels {
  int64_t lanes;  ///< The number of floats in a vector.

  const AttentionKernels* attention;
  const CompactTable* compact;
  const CopyKernels* copy;
  const DepthwiseKernels* depthwise;
  const GemmKernel* dots;  ///< For fp32 weights with very few columns.
  const DoubleKernels* doubles;
  const ElementwiseKernels* elementwise;
  const FourierKernels* fourier;
  const GemmTable* gemm;
  const NormalizationKernels* normalization;
  const QuantizationKernels* quantization;
  const ReductionKernels* reduction;
  const SamplingKernels* sampling;
  const WinogradTable* winograd;
};

}  // namespace hexrun::cpu
