// Orders of numbers that give NaN a place, so that they are safe to sort by.
#pragma once

#include <cmath>

namespace hexrun::base {

/// Ascending order with NaN last, as in NumPy's `sort`.
template <class T>
bool less_with_nan_last(T a, T b) {
  return a < b || (std::isnan(b) && !std::isnan(a));
}

/// Descending order with NaN last, for scores.
inline bool greater_with_nan_last(float a, float b) {
  return a > b || (std::isnan(b) && !std::isnan(a));
}

}  // namespace hexrun::base
