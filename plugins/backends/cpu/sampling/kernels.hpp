// The micro-kernel of interpolation, which is a sparse matrix times a dense one (SpMM):
//
//   output[row][column] = sum over the row's taps of weight x input[offset + column]
#pragma once

#include "cpu/runtime/rows.hpp"

namespace hexrun::cpu {

struct WeightedTap {
  int64_t offset;
  float weight;
};

/// Compressed sparse rows (CSR): row r has the taps from `starts[r]` up to `starts[r + 1]`.
struct SparseRows {
  const int64_t* starts;
  const WeightedTap* taps;
};

struct SamplingKernels {
  /// A row with no taps is 0, and one with a single tap of weight 1 is an exact copy.
  void (*blend)(Extent extent, SparseRows weights, const float* input, Rows output);
};

}  // namespace hexrun::cpu
