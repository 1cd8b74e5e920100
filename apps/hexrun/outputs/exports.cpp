#include "outputs/exports.hpp"

#include <fmt/format.h>

#include <iomanip>
#include <sstream>

#include "hexrun/error.hpp"
#include "text/console.hpp"
#include "text/json_text.hpp"

namespace hexrun::cli {
namespace {

std::string dot_string(const std::string& words) {
  std::ostringstream result;
  result << std::quoted(printable(words));
  return result.str();
}

/// Devices are numbered as they are met.
size_t number_of(const Json& device, std::vector<Json>& met) {
  const size_t number = std::ranges::find(met, device) - met.begin();
  if (number == met.size()) {
    met.push_back(device);
  }
  return number;
}

}  // namespace

std::string to_dot(const Json& explanation) {
  constexpr size_t kColours = 8;
  std::string dot =
      "digraph partitions {\n  node [shape=box, style=filled, colorscheme=pastel28];\n";
  std::vector<Json> devices;
  for (size_t index = 0; const Json& row : explanation["partitions"]) {
    const std::string label = fmt::format("{}: {}\n{} nodes, {} MACs", index, plain(row["device"]),
                                          plain(row["nodes"]), count_text(row["macs"]));
    dot += fmt::format("  p{} [label={}, fillcolor={}];\n", index, dot_string(label),
                       number_of(row["device"], devices) % kColours + 1);
    for (size_t i = 0; i < row["inputs"].size(); ++i) {
      const Json& source = row["sources"][i];
      dot += fmt::format(
          "  {} -> p{} [label={}];\n", source.is_null() ? "host" : "p" + plain(source), index,
          dot_string(text(plain(row["inputs"][i]["name"]), " ", type_text(row["inputs"][i]))));
    }
    ++index;
  }
  return dot + "  host [shape=ellipse, style=solid];\n}\n";
}

std::string to_trace(const Json& report) {
  Json events = Json::array();
  std::vector<Json> lanes;
  const auto add = [&](const Json& row, const std::string& lane, const Json& name, Json args) {
    events.push_back({{"ph", "X"},
                      {"name", name},
                      {"pid", 1},
                      {"tid", number_of(lane, lanes) + 1},
                      {"ts", 1e3 * row["start_ms"].get<double>()},
                      {"dur", 1e3 * row["ms"].get<double>()},
                      {"args", std::move(args)}});
  };
  for (const Json& row : report["timeline"]) {
    add(row, row["device"], row["kernel"], {{"nodes", row["nodes"]}});
  }
  for (const Json& row : report["waits"]) {
    add(row, text("queue of ", plain(row["queue"])), "wait", Json::object());
  }
  for (const Json& row : report["transfers"]) {
    const auto place = [](const Json& device) { return device.is_null() ? "host" : plain(device); };
    add(row, text("copies from ", place(row["from"]), " to ", place(row["to"])),
        row["tensor"]["name"], {{"type", type_text(row["tensor"])}});
  }
  for (size_t lane = 0; lane < lanes.size(); ++lane) {
    events.push_back({{"ph", "M"},
                      {"name", "thread_name"},
                      {"pid", 1},
                      {"tid", lane + 1},
                      {"args", {{"name", lanes[lane]}}}});
  }
  return dump({{"traceEvents", events}});
}

}  // namespace hexrun::cli
