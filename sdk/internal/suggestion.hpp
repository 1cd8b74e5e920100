// Help for a mistyped name.
#pragma once

#include <algorithm>
#include <cctype>
#include <numeric>
#include <utility>
#include <vector>

#include "hexrun/error.hpp"

namespace hexrun {

/// It ignores case.
inline size_t edit_distance(std::string_view from, std::string_view to) {
  const auto same_letter = [](unsigned char a, unsigned char b) {
    return std::tolower(a) == std::tolower(b);
  };
  std::vector<size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    size_t diagonal = row[0]++;
    for (size_t i = 1; i < row.size(); ++i) {
      const size_t replaced = diagonal + (same_letter(letter, to[i - 1]) ? 0 : 1);
      diagonal = std::exchange(row[i], std::min({replaced, row[i] + 1, row[i - 1] + 1}));
    }
  }
  return row.back();
}

/// "; did you mean 'NEAREST'?" if one of `names` is close to `typed`, and otherwise ".".
inline std::string suggestion(std::string_view typed, const std::vector<std::string>& names) {
  const auto distance = [&](const std::string& name) {
    constexpr size_t kLongest = 256;  // Nobody types more, and the distance takes quadratic time.
    return std::max(typed.size(), name.size()) > kLongest ? SIZE_MAX : edit_distance(typed, name);
  };
  const auto nearest = std::ranges::min_element(names, {}, distance);
  if (nearest == names.end() || distance(*nearest) > (typed.size() + 2) / 3) {
    return ".";
  }
  return text("; did you mean '", *nearest, "'?");
}

}  // namespace hexrun
