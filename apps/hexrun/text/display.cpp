#include "text/display.hpp"

#include <fmt/format.h>

#include <cmath>

#include "hexrun/error.hpp"

namespace hexrun::cli {
namespace {

size_t characters_in(std::string_view cell) {
  return std::ranges::count_if(cell, [](char byte) { return (byte & 0xc0) != 0x80; });
}

std::string shapes_text(const Json& row) {
  const auto first = [](const Json& list) {
    return list.empty() ? "" : shape_text(list[0]["shape"]);
  };
  return row["inputs"].empty() ? "" : first(row["inputs"]) + " -> " + first(row["outputs"]);
}

std::string rate_text(const Json& macs, double ms) {
  return macs.is_null() || macs == 0 ? "" : fmt::format("{:.1f}", 2e-6 * macs.get<double>() / ms);
}

/// For the kernels whose devices count cycles. Utilisation is the share of the peak of MACs.
void print_cycles(const Json& profile) {
  struct Counts {
    double macs = 0;
    double peak = 0;
    uint64_t cycles = 0;
    uint64_t load_stalls = 0;
    uint64_t store_stalls = 0;

    void add(const Json& row) {
      macs += row["macs"].is_null() ? 0 : row["macs"].get<double>();
      peak += row["cycles"].get<double>() * row["macs_per_cycle"].get<double>();
      cycles += row["cycles"].get<uint64_t>();
      load_stalls += row["load_stalls"].get<uint64_t>();
      store_stalls += row["store_stalls"].get<uint64_t>();
    }
  };
  Table table({"Node", "Kernel", ">Cycles", ">Load stalls", ">Store stalls", ">Utilisation"});
  const auto show = [&](const std::string& node, const std::string& kernel, const Counts& counts) {
    table.add({node, kernel, text(counts.cycles), text(counts.load_stalls),
               text(counts.store_stalls),
               counts.macs > 0 ? fmt::format("{:.1f}%", 100 * counts.macs / counts.peak) : ""});
  };
  Counts total;
  for (const Json& row : profile) {
    if (row.contains("cycles")) {
      Counts own;
      own.add(row);
      total.add(row);
      show(row["nodes"].empty() ? "" : plain(row["nodes"][0]), plain(row["kernel"]), own);
    }
  }
  if (total.cycles > 0) {
    show("Total", "", total);
    table.print();
  }
}

}  // namespace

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

std::string plain(const Json& value) {
  if (value.is_array()) {
    std::vector<std::string> parts(value.size());
    std::transform(value.begin(), value.end(), parts.begin(), plain);
    return join(parts);
  }
  if (value.is_number_float()) {
    return fmt::format("{:.6g}", value.get<double>());
  }
  if (value.is_null()) {
    return "?";
  }
  return value.is_string() ? value.get<std::string>() : value.dump();
}

std::string shape_text(const Json& shape) {
  std::string list = shape.is_null() ? "..." : plain(shape);
  std::erase(list, ' ');
  return "[" + list + "]";
}

std::string type_text(const Json& tensor) {
  return plain(tensor["dtype"]) + shape_text(tensor["shape"]);
}

std::string count_text(const Json& count) {
  if (count.is_null() || count < 1000) {
    return plain(count);
  }
  double value = count.get<double>() / 1000;
  std::string_view prefixes = "kMGTPE";
  while (value >= 999.5) {
    value /= 1000;
    prefixes.remove_prefix(1);
  }
  return fmt::format("{:.3g} {}", value, prefixes[0]);
}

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

void print_classes(const Json& item) {
  Table table({">Probability", ">Score", ">Class", item[0]["label"].is_null() ? "" : "Label"});
  for (const Json& row : item) {
    const double percent = 100 * row["probability"].get<double>();
    table.add({std::isnan(percent) ? "?" : fmt::format("{:.1f}%", percent), plain(row["score"]),
               plain(row["class"]), row["label"].is_null() ? "" : plain(row["label"])});
  }
  table.print();
}

void print_placement(const Json& document) {
  Table table({"Device", ">Partitions", ">Nodes", ">MACs"});
  for (const Json& row : document["placement"]) {
    table.add({plain(row["device"]) + (row["emulated"] ? " (emulated)" : "") +
                   (row["isolated"] ? " (isolated)" : ""),
               plain(row["partitions"]), plain(row["nodes"]), count_text(row["macs"])});
  }
  table.print();
}

void print_profile(const Json& document) {
  if (!document.contains("profile")) {
    return;
  }
  Table table({"Node", "Device", "Kernel", "Shapes", "Remark", ">ms", ">MACs", ">GFLOP/s"});
  double total_ms = 0;
  uint64_t total_macs = 0;
  for (const Json& row : document["profile"]) {
    const double ms = row["ms"];
    table.add({row["nodes"].empty() ? "" : plain(row["nodes"][0]), plain(row["device"]),
               plain(row["kernel"]), shapes_text(row), plain(row["remark"]),
               fmt::format("{:.3f}", ms), row["macs"] == 0 ? "" : count_text(row["macs"]),
               rate_text(row["macs"], ms)});
    total_ms += ms;
    total_macs += row["macs"].is_null() ? 0 : row["macs"].get<uint64_t>();
  }
  table.add({"Total", "", "", "", "", fmt::format("{:.3f}", total_ms), count_text(total_macs),
             rate_text(total_macs, total_ms)});
  table.print();
  print_cycles(document["profile"]);
}

}  // namespace hexrun::cli
