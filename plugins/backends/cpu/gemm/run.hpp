// The one way in which the backend calls a GEMM micro-kernel.
#pragma once

#include "cpu/gemm/kernels.hpp"

namespace hexrun::cpu {

/// The blocked GEMM and split-K give one call at most this many rows of A. It also bounds the size
/// of an indirection buffer.
inline constexpr int64_t kMaxRowsPerCall = 96;

/// Does what `kernel.run` does, with split-K for a very long sum, and then polls for cancellation.
void run_gemm(const GemmKernel& kernel, const GemmArgs& args, Prefetch& prefetch);

/// A packed fp32 B, with its bias, which may be null.
struct FloatPanels {
  const float* panels;
  int64_t k;
  const float* bias = nullptr;
};

/// C = A x B + bias, on the calling thread, for operators that do their own blocking.
void run_float_gemm(const GemmKernel& kernel, Extent extent, ConstRows a, const FloatPanels& b,
                    Rows c);

}  // namespace hexrun::cpu
