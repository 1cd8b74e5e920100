// Reads lists and numbers from text, and reports wrong usage.
#pragma once

#include <charconv>
#include <vector>

#include "hexrun/error.hpp"

namespace hexrun {

/// Throws HXR_ERROR_USAGE, with the parts as its message, if `wrong` is true.
template <class... Parts>
void usage_if(bool wrong, const Parts&... parts) {
  if (wrong) {
    fail(HXR_ERROR_USAGE, parts...);
  }
}

/// The result always has at least one part, which may be empty.
inline std::vector<std::string_view> split(std::string_view list, char separator) {
  std::vector<std::string_view> parts;
  for (size_t end = 0; end != std::string_view::npos; list.remove_prefix(end + 1)) {
    end = list.find(separator);
    parts.push_back(list.substr(0, end));
  }
  return parts;
}

inline std::string_view trim(std::string_view part) {
  constexpr std::string_view kBlanks = " \t\r";
  part = part.substr(0, part.find_last_not_of(kBlanks) + 1);
  return part.substr(std::min(part.find_first_not_of(kBlanks), part.size()));
}

/// The whole text, but for blanks around it, must be the number. Throws HXR_ERROR_USAGE.
template <class T>
T parse_number(std::string_view given) {
  const std::string_view digits = trim(given);
  T number{};
  const auto [end, failure] = std::from_chars(digits.begin(), digits.end(), number);
  usage_if(failure == std::errc::result_out_of_range, "'", digits, "' is out of range");
  usage_if(failure != std::errc() || end != digits.end(), "'", digits, "' is not a ",
           std::is_unsigned_v<T> ? "natural number"
                                 : (std::is_integral_v<T> ? "whole number" : "number"));
  return number;
}

}  // namespace hexrun
