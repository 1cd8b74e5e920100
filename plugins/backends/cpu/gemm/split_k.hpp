// Split-K: cuts a very long sum of a float GEMM into parts.
//
// A sum of K floats can drift by about K x 2e-8 of its size. So if K is over 4608 x KR, the
// micro-kernel makes partial sums over parts of 1024 x KR, and those are added up in doubles:
//
//   C = bias + residual + sum over parts p of A[:, p] x B[p, :]
//
// The split is for accuracy, and one thread does all the parts. Integer sums are exact, and are
// never split.
#pragma once

#include "cpu/gemm/kernels.hpp"

namespace hexrun::cpu {

/// Whether a sum of `total_k` terms is long enough to be split.
bool needs_split_k(const GemmKernel& kernel, int64_t total_k);

/// Does what `kernel.run` does, in parts of K, and polls for cancellation after each.
void run_split_k(const GemmKernel& kernel, const GemmArgs& args, Prefetch& prefetch);

}  // namespace hexrun::cpu
