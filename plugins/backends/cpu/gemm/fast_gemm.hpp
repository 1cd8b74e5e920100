// The fast GEMM, which takes fewer multiplies than M x N x K. It has two parts.
//
// Winograd's inner product ("A New Algorithm for Inner Product", 1968) turns two multiply-adds into
// one and two additions, which AMD's cores do on other pipes:
//
//   a0 b0 + a1 b1 = (a0 + b1) (a1 + b0) - a0 a1 - b0 b1
//
// The last two terms are summed once for each row of A and each column of B.
//
// One level of Strassen's algorithm ("Gaussian Elimination is not Optimal", 1969) makes the four
// quarters of C from seven products of sums of quarters, in place of eight.
//
// Both add numbers that the plain GEMM keeps apart, so everything is first brought to one size by
// powers of two (Brent, 1970): B as `balance.hpp` says, and then each row of A by its own root mean
// square. So an outlier reaches only its own row. A row that is 0, is not finite, or is ruled by a
// few outliers goes to the plain GEMM.
//
//   for each block of rows                       these two loops are the tasks
//     scale and pack it, once for each thread
//     for each panel of B, or each two
//       for each product, and each part of K
//         scale and pack that part of B, into the first-level cache
//         for each tile: multiply, and after the last product, the epilogue
//
// B is read from the plain GEMM's panels, so the fast GEMM takes no more memory for weights.
#pragma once

#include "cpu/gemm/gemm.hpp"

namespace hexrun::cpu {

struct GemmPlan {
  const char* profile_name;
  RowWorkPointer work;

  /// Strassen's algorithm pairs rows, so a band of them would be rounded otherwise than the whole.
  bool takes_bands = true;
};

/// Returns the fast GEMM if it is expected to beat `plain` at this shape, and otherwise `plain`.
GemmPlan fastest_gemm(Planner& planner, const std::shared_ptr<const BlockedGemm>& plain);

}  // namespace hexrun::cpu
