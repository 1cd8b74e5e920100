// The micro-kernel of a matmul in f64.
#pragma once

#include "cpu/runtime/rows.hpp"

namespace hexrun::cpu {

struct DoubleKernels {
  int64_t nr;  ///< The columns in a panel of B.

  /// C += A x B, for up to `nr` columns. B is a dense panel of k x `nr`.
  void (*multiply_add)(Extent extent, int64_t k, RowsOf<const double> a, const double* b,
                       RowsOf<double> c);
};

}  // namespace hexrun::cpu
