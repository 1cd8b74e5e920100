// Prints rows of text in aligned columns.
#pragma once

#include <string>
#include <vector>

namespace hexrun::cli {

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

}  // namespace hexrun::cli
