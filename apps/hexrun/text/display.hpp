// Turns the commands' JSON documents into text for people.
#pragma once

#include "text/json.hpp"

namespace hexrun::cli {

/// Escapes control characters but for newlines, so that a model's names cannot drive the terminal.
std::string printable(std::string_view text);

/// As one word of a shell command.
std::string shell_quoted(const std::string& word);

void print_line(std::string_view line);

/// A line on stderr.
void notice(std::string_view message);

/// A string as it is, a list with commas, null as "?", and anything else as JSON has it.
std::string plain(const Json& value);

/// Such as "[?,3,224,224]".
std::string shape_text(const Json& shape);

/// "f32[1,3]", from an object with `dtype` and `shape`.
std::string type_text(const Json& tensor);

/// Such as "4.09 G", or "?" for null.
std::string count_text(const Json& count);

class Table {
 public:
  /// A heading that starts with '>' has its column aligned to the right.
  explicit Table(std::vector<std::string> headings);

  void add(std::vector<std::string> cells);

  /// Prints nothing if there are no rows, and otherwise a blank line after them.
  void print() const;

 private:
  std::vector<bool> to_the_right_;
  std::vector<std::vector<std::string>> rows_;
};

/// One item's best classes.
void print_classes(const Json& item);

/// The `placement` and the `profile` that several commands' documents have.
void print_placement(const Json& document);
void print_profile(const Json& document);

}  // namespace hexrun::cli
