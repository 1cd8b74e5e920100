#include "text/report_tables.hpp"

#include <fmt/format.h>

#include <cmath>

#include "hexrun/error.hpp"
#include "text/json_text.hpp"
#include "text/table.hpp"

namespace hexrun::cli {
namespace {

std::string shapes_text(const Json& row) {
  const auto first = [](const Json& list) {
    return list.empty() ? "" : shape_text(list[0]["shape"]);
  };
  return row["inputs"].empty() ? "" : first(row["inputs"]) + " -> " + first(row["outputs"]);
}

/// GFLOP/s, at two operations for each MAC.
std::string rate_text(const Json& macs, double ms) {
  return macs.is_null() || macs == 0 ? "" : fmt::format("{:.1f}", 2e-6 * macs.get<double>() / ms);
}

/// Lists the kernels whose devices count cycles. Utilisation is the share of the device's peak
/// MACs.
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
