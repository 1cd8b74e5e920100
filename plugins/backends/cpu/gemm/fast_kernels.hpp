// The micro-kernels of the fast GEMM, which `fast_gemm.hpp` explains.
#pragma once

#include <array>

#include "cpu/gemm/kernels.hpp"

namespace hexrun::cpu {

/// Strassen's algorithm has this many products.
inline constexpr int64_t kStrassenProducts = 7;

/// A block of rows of A, scaled and packed. A *band* is the rows of one tile or, for Strassen's
/// algorithm, of two. Its operands are [product][band][depth / lanes][row of the tile][lanes].
struct PackedRows {
  bool is_strassen;
  int64_t bands;
  int64_t depth;  ///< K or, for Strassen's algorithm, half of it, padded to whole vectors.

  float* operands;
  float* pair_sums;  ///< [product][band][row of the tile]: the sum of a0 x a1.
  float* scales;     ///< What each row was divided by. It is 0 for a row that is left out.
};

/// The rows of one band, as a micro-kernel would read them: see `GemmArgs`.
struct BandSource {
  const GemmArgs& rows;
  int64_t first;
  const float* factors;       ///< For each k of every tap.
  float least_participation;  ///< A row whose participation ratio is lower is left out.
  float* buffer;              ///< It has room for the band's rows, each padded as they are packed.
};

/// One block of rows times one panel of B or, for Strassen's algorithm, two.
struct FastGemmArgs {
  const PackedRows& a;
  Extent extent;

  /// B as the plain kernel has it, from the first of these columns. `b_stride` is its panels'
  /// width.
  std::array<const float*, 2> b;
  std::array<int64_t, 2> b_stride;
  int64_t k;
  const float* row_factors;  ///< B is multiplied by these two, and C divided by the second.
  const float* column_factors;
  const float* column_scales;  ///< The reciprocals of the column factors.

  const float* bias;
  ConstRows residual;
  Clamp clamp;
  Rows c;

  float* sums;                         ///< It has room for [product][band][tile].
  std::span<const char> next_weights;  ///< These are prefetched.
};

struct FastGemmKernels {
  int64_t mr;
  int64_t nr;

  /// Rows beyond the source's count as zeros.
  void (*pack_band)(const BandSource& source, int64_t band, const PackedRows& packed);
  void (*multiply)(const FastGemmArgs& args);
};

}  // namespace hexrun::cpu
