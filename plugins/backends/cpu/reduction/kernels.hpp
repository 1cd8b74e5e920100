// The micro-kernels of sums, maxima and minima.
#pragma once

#include <span>

#include "cpu/runtime/rows.hpp"
#include "hexrun/base/op_kind.hpp"

namespace hexrun::cpu {

/// The most columns that `ReductionRow::reduce_columns` takes.
inline constexpr int64_t kMaxReducedColumns = 64;

/// Both kernels write `scale` times their results, which is how a sum becomes a mean.
struct ReductionRow {
  base::OpKind op;

  /// Writes one result for each row.
  void (*reduce_rows)(Extent extent, ConstRows input, float scale, float* output);

  /// Writes one result for each column.
  void (*reduce_columns)(Extent extent, ConstRows input, float scale, float* output);
};

struct ReductionKernels {
  std::span<const ReductionRow> rows;
};

}  // namespace hexrun::cpu
