#include "conform/markdown.hpp"

#include <fmt/format.h>

#include <boost/algorithm/string/erase.hpp>
#include <filesystem>

#include "hexrun/error.hpp"
#include "text/console.hpp"
#include "text/json_text.hpp"

namespace hexrun::cli::conform {
namespace {

using MarkdownRows = std::vector<std::vector<std::string>>;

/// Escapes a plugin's text, so that it cannot become markup or break a table's row.
std::string escaped(std::string_view words) {
  constexpr std::string_view kMarkup = "\\`*_[]<>|&~#!$";
  std::string safe;
  for (const char letter : printable(words)) {
    safe += kMarkup.find(letter) != std::string_view::npos ? "\\" : "";
    safe += letter == '\n' ? ' ' : letter;
  }
  return safe;
}

/// The section is empty if `rows` lists nothing but the headings.
std::string section(std::string_view title, std::string_view introduction,
                    const MarkdownRows& rows) {
  std::string headings = "|";
  std::string rule = "|";
  for (const std::string& heading : rows[0]) {
    const bool to_the_right = heading.starts_with('>');
    headings += text(" ", heading.substr(to_the_right ? 1 : 0), " |");
    rule += to_the_right ? "---:|" : "---|";
  }
  std::string page = text("\n## ", title, "\n\n", introduction, "\n\n", headings, "\n", rule, "\n");
  for (std::vector<std::string> row : std::span(rows).subspan(1)) {
    std::ranges::transform(row, row.begin(), escaped);
    page += text("| ", join(row, " | "), " |\n");
  }
  return rows.size() > 1 ? page : "";
}

bool lists(const Json& list, const std::string& name) {
  return std::count(list.begin(), list.end(), Json(name)) > 0;
}

MarkdownRows setting_rows(const Json& report) {
  const Json& plugin = report["plugin"];
  const std::string version = plugin["version"];
  const std::filesystem::path file = plain(plugin["path"]);
  return {{"Setting", "Value"},
          {"Device", text(plain(report["description"]), report["emulated"] ? " (emulated)" : "")},
          {"Plugin", text(plain(plugin["name"]), version.empty() ? "" : " ", version, ", ",
                          file.filename().string(), ", ABI ", plain(plugin["abi"]))},
          {"Hexrun", report["hexrun"]},
          {"Precision", report["precision"]},
          {"Tolerance", report["tolerance"].is_null() ? "the default" : plain(report["tolerance"])},
          {"Options", report["options"].empty() ? "none" : plain(report["options"])},
          {"Cases", report["selection"].empty() ? "all" : "only " + plain(report["selection"])}};
}

MarkdownRows operator_rows(const Json& report) {
  MarkdownRows rows{{"Operator", "Claimed", ">Passed", ">Declined", ">Failed"}};
  std::map<std::string, Counts> counts = count_cases(report);
  for (const Json& op : report["claimed"]) {
    counts.try_emplace(op);
  }
  for (const auto& [op, count] : counts) {
    const char* claim = lists(report["claimed"], op) ? "whole" : "as its lowering";
    rows.push_back({op, lists(report["untested"], op) ? "whole, but there are no cases" : claim,
                    text(count.passed), text(count.declined), text(count.failed)});
  }
  return rows;
}

MarkdownRows failure_rows(const Json& report) {
  const std::filesystem::path file = plain(report["plugin"]["path"]);
  const std::string folder = file.parent_path() / "";
  MarkdownRows rows{{"Case", "Fault"}};
  for (const Json& row : report["cases"]) {
    if (row["result"] == "failed") {
      rows.push_back({row["name"], boost::erase_all_copy(plain(row["detail"]), folder)});
    }
  }
  return rows;
}

MarkdownRows refusal_rows(const Json& report) {
  constexpr size_t kMostReasons = 20;
  std::map<std::string, int> counts;
  for (const Json& row : report["cases"]) {
    if (row["result"] == "declined" && lists(report["claimed"], row["op"])) {
      ++counts[text(plain(row["op"]), ": ", plain(row["detail"]))];
    }
  }
  std::multimap<int, std::string, std::greater<>> by_count;
  for (const auto& [reason, count] : counts) {
    by_count.emplace(count, reason);
  }
  MarkdownRows rows{{"Reason", ">Cases"}};
  for (const auto& [count, reason] : by_count) {
    rows.push_back({reason, text(count)});
  }
  rows.resize(std::min(rows.size(), 1 + kMostReasons));
  return rows;
}

}  // namespace

std::map<std::string, Counts> count_cases(const Json& report) {
  std::map<std::string, Counts> counts;
  for (const Json& row : report["cases"]) {
    Counts& count = counts[row["op"]];
    count.passed += row["result"] == "passed" ? 1 : 0;
    count.declined += row["result"] == "declined" ? 1 : 0;
    count.failed += row["result"] == "failed" ? 1 : 0;
  }
  return counts;
}

MarkdownRows speed_rows(const Json& report) {
  MarkdownRows rows{
      {"Layer", "Inputs", ">Threads", ">ms", ">GFLOP/s", ">ms on cpu", ">Speed against cpu"}};
  for (const Json& row : report["cases"]) {
    if (row.contains("speed")) {
      const Json& speed = row["speed"];
      const double ms = speed["ms"];
      const double macs = speed["macs"];
      const double cpu_ms = speed.value("cpu_ms", 0.0);
      rows.push_back({row["name"], speed["inputs"], plain(speed["threads"]),
                      fmt::format("{:.3f}", ms),
                      macs > 0 ? fmt::format("{:.1f}", 2e-6 * macs / ms) : "",
                      cpu_ms > 0 ? fmt::format("{:.3f}", cpu_ms) : "",
                      cpu_ms > 0 ? fmt::format("{:.3g}", cpu_ms / ms) : ""});
    }
  }
  return rows;
}

MarkdownRows waiver_table(const Json& report) {
  MarkdownRows rows{{"Waiver", "Cases", "They pass without", ">Waived"}};
  for (const Json& waiver : report["waivers"]) {
    rows.push_back({waiver["reason"], waiver["cases"],
                    plain(waiver.value("without", Json::array())), plain(waiver["waived"])});
  }
  return rows;
}

std::string tally_of(const Json& report) {
  return text(plain(report["passed"]), " passed, ", plain(report["declined"]), " declined, ",
              report["waived"] > 0 ? text(plain(report["waived"]), " waived, ") : "",
              plain(report["failed"]), " failed");
}

std::string to_markdown(const Json& report) {
  const auto field = [&](const char* key) { return escaped(plain(report[key])); };
  return text(
      "# Hexrun conformance: ", field("device"), "\n\n**", tally_of(report), ".**\n",
      section("What was tested",
              text("`hexrun conform` compared generated cases with Hexrun's reference "
                   "kernels, with the seed ",
                   field("seed"), " and the count ", field("count"), "."),
              setting_rows(report)),
      section("Failures", "`--case NAME` repeats one.", failure_rows(report)),
      section("Waivers", "The plugin's maker has declared these deviations.", waiver_table(report)),
      section("Operators", "A case that the device declines runs on the next device.",
              operator_rows(report)),
      section("Declined", "These are the commonest reasons.", refusal_rows(report)),
      section("Speed",
              text("Each time is the median of whole calls, copies included. It takes "
                   "turns with `cpu`, Hexrun's own backend. ",
                   field("cpu"), "."),
              speed_rows(report)));
}

}  // namespace hexrun::cli::conform
