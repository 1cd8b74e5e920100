// The micro-kernels that move 32-bit or 8-bit elements of any type ("x32", "x8"), and change none
// of their bits.
#pragma once

#include "cpu/runtime/rows.hpp"

namespace hexrun::cpu {

inline constexpr int64_t kByteBlock = 16;

struct CopyKernels {
  void (*copy_x32)(Extent extent, RowsOf<const void> input, RowsOf<void> output);

  /// `extent` is the output's.
  void (*transpose_x32)(Extent extent, RowsOf<const void> input, RowsOf<void> output);

  /// The same. Both extents are at least `kByteBlock`.
  void (*transpose_x8)(Extent extent, RowsOf<const void> input, RowsOf<void> output);
};

}  // namespace hexrun::cpu
