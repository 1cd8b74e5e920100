// Prints lines on stdout and stderr, with control characters escaped.
#pragma once

#include <string>
#include <string_view>

namespace hexrun::cli {

/// Escapes control characters but for newlines, so that a model's names cannot drive the terminal.
std::string printable(std::string_view text);

/// Quotes the text, if need be, so that it is one word of a shell command.
std::string shell_quoted(const std::string& word);

void print_line(std::string_view line);

/// Prints "hexrun: MESSAGE" on stderr.
void notice(std::string_view message);

}  // namespace hexrun::cli
