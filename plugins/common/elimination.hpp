// Gauss-Jordan elimination with partial pivoting, for determinants, inverses and linear systems.
//
// It reduces the augmented matrix [A | B] to [I | A⁻¹B]:
//
//   for each column c of A:
//     swap row c with the row r >= c that has the largest |a[r][c]|
//     divide row c by the pivot a[c][c]
//     subtract a[r][c] × row c from every other row r
//
// det(A) is the product of the pivots, negated once for each swap. See Press and others, "Numerical
// Recipes", section 2.1.
#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <span>

#include "common/pacer.hpp"

namespace hexrun::base {

/// Reduces a row-major matrix of `size` rows and at least `size` columns, in place. Returns the
/// determinant of its leading square, or nothing if that square is singular.
inline std::optional<double> gauss_jordan(std::span<double> matrix, size_t size) {
  const size_t width = size > 0 ? matrix.size() / size : 0;
  const auto row = [&](size_t index) { return matrix.subspan(index * width, width); };
  double determinant = 1;
  Pacer pacer;
  for (size_t column = 0; column < size; ++column) {
    sdk::stop_if_cancelled();
    size_t best = column;
    for (size_t other = column + 1; other < size; ++other) {
      best = std::abs(row(other)[column]) > std::abs(row(best)[column]) ? other : best;
    }
    const double pivot = row(best)[column];
    if (pivot == 0) {
      return std::nullopt;
    }
    determinant *= best != column ? -pivot : pivot;
    std::ranges::swap_ranges(row(best), row(column));
    std::ranges::for_each(row(column), [&](double& x) { x /= pivot; });
    for (size_t other = 0; other < size; ++other) {
      // A row that has its 0 already must not take a NaN from an infinity in the pivot's row.
      if (const double factor = row(other)[column]; other != column && factor != 0) {
        pacer.stop_if_cancelled_before(static_cast<int64_t>(width));
        std::ranges::transform(row(other), row(column), row(other).begin(),
                               [&](double x, double y) { return x - factor * y; });
      }
    }
  }
  return determinant;
}

}  // namespace hexrun::base
