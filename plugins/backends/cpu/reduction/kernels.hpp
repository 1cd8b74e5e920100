// The micro-kernels of reductions, searches and scans. Each comes in two forms: one works along
// each row of a matrix, and the other down each column.
#pragma once

#include <span>

#include "cpu/runtime/rows.hpp"
#include "hexrun/base/op_kind.hpp"

namespace hexrun::cpu {

/// The most columns that a kernel of the second form takes.
inline constexpr int64_t kMaxReducedColumns = 256;
inline constexpr int64_t kMaxScannedColumns = 1024;

/// Both kernels write `scale` times their results, which is how a sum of floats becomes a mean.
struct ReductionRow {
  using Kernel = void (*)(Extent extent, RowsOf<const void> input, double scale, void* output);

  base::OpKind op;
  hxr_dtype dtype;
  Kernel reduce_rows;
  Kernel reduce_columns;
};

/// The searches for the largest elements of one type or, with `smallest`, for the smallest.
struct SearchRow {
  /// Writes the index of the first extreme or NaN or, with `last`, of the last.
  using Kernel = void (*)(Extent extent, RowsOf<const void> input, bool last, int64_t* output);

  hxr_dtype dtype;
  bool smallest;
  Kernel search_rows;
  Kernel search_columns;

  /// Returns the first index from `begin` whose element lies beyond that at `bound`, or else `end`.
  /// A NaN on either side counts as beyond.
  int64_t (*find_beyond)(const void* elements, int64_t bound, int64_t begin, int64_t end);
};

/// A prefix scan down each column. A negative stride reverses it.
struct ScanRow {
  base::OpKind op;
  hxr_dtype dtype;
  void (*scan_columns)(Extent extent, RowsOf<const void> input, bool exclusive,
                       RowsOf<void> output);
};

struct ReductionKernels {
  std::span<const ReductionRow> rows;
  std::span<const SearchRow> searches;
  std::span<const ScanRow> scans;
};

}  // namespace hexrun::cpu
