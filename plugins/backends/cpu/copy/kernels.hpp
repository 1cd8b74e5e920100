// The micro-kernels that move 32-bit elements of any type ("x32"), and change none of their bits.
#pragma once

#include "cpu/runtime/rows.hpp"

namespace hexrun::cpu {

struct CopyKernels {
  void (*copy_x32)(Extent extent, RowsOf<const void> input, RowsOf<void> output);

  /// `extent` is the output's.
  void (*transpose_x32)(Extent extent, RowsOf<const void> input, RowsOf<void> output);
};

}  // namespace hexrun::cpu
