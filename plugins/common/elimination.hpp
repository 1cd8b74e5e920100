// Gauss and Jordan's elimination, with partial pivoting, for determinants and inverses.
#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <span>

#include "common/pacer.hpp"

namespace hexrun::base {

/// The matrix has `size` rows, and may have more columns. Turns its leading square into the
/// identity, and returns that square's determinant. If that is singular, it gives nothing.
inline std::optional<double> eliminate(std::span<double> matrix, size_t size) {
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
