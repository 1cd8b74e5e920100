// `hexrun explain` shows where a model's nodes would run, why, and at what cost.
#include <fmt/format.h>

#include "commands/command.hpp"
#include "lib/io/files.hpp"
#include "outputs/exports.hpp"
#include "outputs/file_guard.hpp"
#include "text/console.hpp"
#include "text/json_text.hpp"
#include "text/report_tables.hpp"
#include "text/table.hpp"
#include "workload.hpp"

namespace hexrun::cli {
namespace {

std::string list_partitions(const Json& rows) {
  std::string page;
  for (size_t index = 0; const Json& row : rows) {
    page += text("partition ", index++, " on ", plain(row["device"]), "\n");
    for (const Json& line : row.value("graph", Json::array())) {
      page += text("  ", plain(line), "\n");
    }
  }
  return page;
}

Outcome explain(const Arguments& arguments, const Settings& settings) {
  const SessionOptions options = session_options_of(arguments, settings);
  const Runtime runtime(settings.deployment.runtime);
  const Model model(runtime, settings.model().path, settings.model().loading);
  guard_files(arguments, settings, &model);
  const Session session(model, options);
  const InputSettings given(arguments, settings);
  const auto describe = [&](const Feeds& feeds) {
    feeds.require_one_variant();
    // Shapes are worked out from all the inputs or from none, so some alone would do nothing.
    if (!given.inputs.empty() || !given.shapes.empty() || !given.lods.empty()) {
      feeds.require_complete();
    }
    return session.predict(feeds.is_complete() ? feeds.variant(0) : std::vector<TensorView>());
  };
  Json document = Json::parse(Feeds(given, runtime, model).describe_with_guesses(describe));
  if (const std::optional<std::string> dot = arguments.find("dot")) {
    write_file(*dot, {to_dot(document)});
  }
  if (const std::optional<std::string> dump = arguments.find("dump")) {
    write_file(*dump, {list_partitions(document["partitions"])});
  }
  for (Json& row : document["partitions"]) {
    row.erase("graph");
  }
  if (!arguments.has("json") && !arguments.has("nodes")) {
    document["nodes"].clear();
  }
  return {document};
}

std::string tensor_list_text(const Json& tensors) {
  std::vector<std::string> names;
  for (const Json& tensor : tensors) {
    const std::string name = tensor["name"];
    names.push_back(name.empty() ? type_text(tensor) : name);
  }
  return join(names);
}

std::string time_text(const Json& ms) {
  return ms.is_null() ? "" : fmt::format("{:.3f}", ms.get<double>());
}

void print_forecast(const Json& forecast) {
  if (!forecast["ms"].is_null()) {
    const Json& alone = forecast["cpu_alone_ms"];
    const size_t count = forecast["partitions"];
    print_line(
        text("A run takes about ", time_text(forecast["ms"]), " ms, in ", count,
             count == 1 ? " partition." : " partitions.",
             alone.is_null() ? "" : text(" The CPU alone takes ", time_text(alone), " ms.")));
  }
  Table gains({"If this device", "took this operator", ">Nodes", ">Partitions saved", ">ms saved"});
  for (const Json& row : forecast["gains"]) {
    gains.add({plain(row["device"]), plain(row["op"]), plain(row["nodes"]),
               plain(row["partitions"]), time_text(row["ms"])});
  }
  gains.print();
}

void print_partitions(const Json& rows) {
  const bool is_timed =
      std::any_of(rows.begin(), rows.end(), [](const Json& row) { return row.contains("ms"); });
  Table partitions({">Partition", "Device", ">Stage", ">Nodes", ">MACs", is_timed ? ">ms" : "",
                    is_timed ? ">Copying" : "", "Reads", "Makes"});
  Table units({">Partition", "Runs as one unit", ">Nodes", "From", "To"});
  size_t index = 0;
  for (const Json& row : rows) {
    for (const Json& unit : row["units"]) {
      if (const Json& names = unit["nodes"]; !names.empty()) {
        units.add({text(index), plain(unit["name"]), text(names.size()), plain(names.front()),
                   plain(names.back())});
      }
    }
    partitions.add({text(index++), plain(row["device"]), plain(row["stage"]), plain(row["nodes"]),
                    count_text(row["macs"]), time_text(row.value("ms", Json())),
                    time_text(row.value("copy_ms", Json())), tensor_list_text(row["inputs"]),
                    tensor_list_text(row["outputs"])});
  }
  partitions.print();
  units.print();
}

void print_nodes(const Json& rows) {
  const auto or_dash = [](const Json& value) { return value.is_null() ? "-" : plain(value); };
  Table nodes({"Node", "Operator", "Runs as", "Device", ">Partition", "Why"});
  for (const Json& row : rows) {
    nodes.add({plain(row["name"]), plain(row["source_op"]), plain(row["op"]),
               or_dash(row["device"]), or_dash(row["partition"]), plain(row["reason"])});
  }
  nodes.print();
}

void print_explanation(const Json& document) {
  print_placement(document);
  for (const Json& forecast : document.value("forecasts", Json::array())) {
    print_forecast(forecast);
  }
  print_partitions(document["partitions"]);
  Table copies({"Crosses devices", "Type", "From", "To"});
  for (const Json& row : document["copies"]) {
    copies.add({plain(row["tensor"]["name"]), type_text(row["tensor"]), plain(row["from"]),
                plain(row["to"])});
  }
  copies.print();
  print_nodes(document["nodes"]);
}

}  // namespace

Command explain_command() {
  return {.name = "explain",
          .bit = kExplain,
          .summary = "Show the partitions, what they cost, and why each node is where it is",
          .usage = "--model PATH [OPTIONS]",
          .description =
              "Compiles a model, and shows its partitions with their times, the tensors that are\n"
              "copied between devices, and the operators that the devices lack most. It times a\n"
              "few runs, unless a device is emulated. Give the inputs' shapes to see the MACs and\n"
              "the times of a model that has dynamic shapes.",
          .example = "hexrun explain --model m.onnx --device vulkan --nodes --dot partitions.dot",
          .execute = explain,
          .print = print_explanation};
}

}  // namespace hexrun::cli
