#include "text/table.hpp"

#include <algorithm>

#include "hexrun/error.hpp"
#include "text/console.hpp"

namespace hexrun::cli {
namespace {

/// Counts the code points of UTF-8 text.
size_t characters_in(std::string_view cell) {
  return std::ranges::count_if(cell, [](char byte) { return (byte & 0xc0) != 0x80; });
}

}  // namespace

Table::Table(std::vector<std::string> headings) {
  for (std::string& heading : headings) {
    to_the_right_.push_back(heading.starts_with('>'));
    heading.erase(0, to_the_right_.back() ? 1 : 0);
  }
  add(std::move(headings));
}

void Table::add(std::vector<std::string> cells) {
  std::ranges::transform(cells, cells.begin(), printable);
  rows_.push_back(std::move(cells));
}

void Table::print() const {
  if (rows_.size() == 1) {
    return;
  }
  std::vector<size_t> widths(to_the_right_.size());
  for (const auto& row : rows_) {
    for (size_t i = 0; i < row.size(); ++i) {
      widths[i] = std::max(widths[i], characters_in(row[i]));
    }
  }
  for (const auto& row : rows_) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string gap(widths[i] - characters_in(row[i]), ' ');
      line += to_the_right_[i] ? text(gap, row[i], "  ") : text(row[i], gap, "  ");
    }
    print_line(line.substr(0, line.find_last_not_of(' ') + 1));
  }
  print_line("");
}

}  // namespace hexrun::cli
