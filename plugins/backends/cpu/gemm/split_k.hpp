// Calls a GEMM micro-kernel, and cuts a very long sum into parts (split-K).
//
// A sum of K floats can drift by about K x 2e-8 of its size. So for a large K, the micro-kernel
// makes partial sums over parts of K, and those are added up in doubles:
//
//   C = bias + residual + sum over parts p of A[:, p] x B[p, :]
//
// The split is for accuracy, and one thread does all the parts. Integer sums are exact, and are
// never split.
#pragma once

#include "cpu/gemm/kernels.hpp"

namespace hexrun::cpu {

/// The largest M of a call that has an indirection buffer.
inline constexpr int64_t kMaxIndirectRows = 96;

/// Does what `kernel.run` does, for any K, and then polls for cancellation.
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
