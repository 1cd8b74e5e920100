#include "text/console.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "hexrun/error.hpp"

namespace hexrun::cli {

std::string printable(std::string_view text) {
  std::string shown;
  for (const unsigned char byte : text) {
    const bool control = (byte < ' ' && byte != '\n') || byte == 0x7f;
    shown += control ? fmt::format("\\x{:02x}", byte) : std::string(1, static_cast<char>(byte));
  }
  return shown;
}

std::string shell_quoted(const std::string& word) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::string_view("-_./:=").find(c) != std::string_view::npos;
  };
  if (!word.empty() && std::ranges::all_of(word, is_plain)) {
    return word;
  }
  std::string quoted = "'";
  for (const char c : word) {
    quoted += c == '\'' ? "'\\''" : std::string(1, c);
  }
  return quoted + "'";
}

void print_line(std::string_view line) { fmt::print("{}\n", printable(line)); }

void notice(std::string_view message) {
  std::fflush(stdout);
  std::fputs(text("hexrun: ", printable(message), "\n").c_str(), stderr);
}

}  // namespace hexrun::cli
