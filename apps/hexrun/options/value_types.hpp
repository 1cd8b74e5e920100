// The parsers of options' values. Each is a `ValueType::parse`.
#pragma once

#include "options/option.hpp"

namespace hexrun::cli::values {

/// For a switch, which sets its key to this value.
template <bool value>
Json always(const std::string& /*given*/) {
  return value;
}

/// For --bgr, which sets its key to "bgr".
Json blue_first(const std::string& given);

Json any_text(const std::string& given);
Json nonempty_text(const std::string& given);

Json integer_within(const std::string& given, int64_t least, int64_t greatest);

template <int64_t least, int64_t greatest = INT32_MAX>
Json integer(const std::string& given) {
  return integer_within(given, least, greatest);
}

Json seed(const std::string& given);
Json nonnegative_number(const std::string& given);
Json seconds(const std::string& given);
Json activation(const std::string& given);

/// "a,b" becomes ["a", "b"].
Json name_list(const std::string& given);

/// "1,4" becomes [1, 4].
Json buckets(const std::string& given);

/// "x86.isa=avx2" becomes {"x86": {"isa": "avx2"}}.
Json device_option(const std::string& given);

/// "past.*=present.*" becomes ["past.*", "present.*"].
Json state(const std::string& given);

/// One number for all channels, or one each for red, green and blue.
Json channel_values(const std::string& given);

/// As `channel_values`, but none may be 0.
Json channel_divisors(const std::string& given);

/// "224" becomes [224], and "48x320" becomes [48, 320].
Json picture_size(const std::string& given);

/// A picture's size, as the `resize` that scales the shorter side to it, or stretches to it.
Json resize(const std::string& given);

}  // namespace hexrun::cli::values
