// Lets a floating-point number be a part of a message.
#pragma once

#include <array>
#include <charconv>
#include <string>

namespace hexrun {

/// Is formatted only if the check fails, as in `require(p > 0, "p is ", Decimal{p})`.
struct Decimal {
  double value;
};

/// Writes six significant digits, as `%g` does.
inline void append_text(std::string& out, Decimal number) {
  std::array<char, 32> digits{};
  const auto written = std::to_chars(digits.data(), digits.data() + digits.size(), number.value,
                                     std::chars_format::general, 6);
  out.append(digits.data(), written.ptr);
}

}  // namespace hexrun
