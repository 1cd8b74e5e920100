// The powers of two that bring a matrix of weights to one size, for the fast GEMM:
//
//   B[k][n] x row_factors[k] x column_factors[n]   has a root mean square near 1, in every column
//
// Column k of A is divided by the same row factor. So the product is unchanged, and an input counts
// for as much of its row's size as its weights let it count in the results.
#pragma once

#include <mutex>

#include "cpu/gemm/packing.hpp"

namespace hexrun::cpu {

/// Each list is padded with zeros, by at least two of the widest panels.
struct Balance {
  std::vector<float> row_factors;
  std::vector<float> input_factors;  ///< The reciprocals of those.
  std::vector<float> column_factors;
  std::vector<float> column_scales;  ///< The reciprocals of those, or 0 for a column of zeros.

  /// A row of A must be spread over this many elements, which is well over the most that any column
  /// ignores. Otherwise its rounding errors could outweigh that column's result.
  float least_participation = 0;

  /// Whether many columns may be equal. Strassen's algorithm would round them differently.
  bool has_twin_columns = false;
};

/// The balance of some weights, which is found when a plan first needs it.
struct LazyBalance {
  std::once_flag is_found;
  std::optional<Balance> balance;
};

/// Returns nothing for weights that must stay with the plain GEMM, by the rule that Winograd's
/// convolution has: see `channel_shares`. The weights are one group of fp32, with that extent.
std::optional<Balance> balance_of(const PackedWeights& weights, Extent extent);

}  // namespace hexrun::cpu
