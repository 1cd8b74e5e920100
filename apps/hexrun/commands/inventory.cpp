// Lists what discovery found: devices, plugins and operators.
#include "commands/commands.hpp"

namespace hexrun::cli {
namespace {

Outcome report(const Options& options, const char* topic) {
  return {Json::parse(Runtime(options.runtime).report(topic))};
}

void print_devices(const Json& document) {
  Table table({"Device", "Also", "State", "Description"});
  for (const Json& row : document) {
    const std::string state = row["emulated"] ? "emulated" : "available";
    table.add({plain(row["name"]), row["alias"].is_null() ? "" : plain(row["alias"]),
               row["available"] ? state : "unavailable",
               plain(row[row["available"] ? "description" : "reason"])});
  }
  table.print();
}

void print_plugins(const Json& document) {
  Table plugins({"Plugin", "Version", "ABI", "Formats", "Op sets", "Backends", "File"});
  for (const Json& row : document["plugins"]) {
    plugins.add({plain(row["name"]), plain(row["version"]), plain(row["abi"]),
                 plain(row["formats"]), plain(row["op_sets"]), plain(row["backends"]),
                 plain(row["path"])});
  }
  plugins.print();
  Table rejected({"Rejected", "Why"});
  for (const Json& row : document["rejected"]) {
    rejected.add({plain(row["path"]), plain(row["reason"])});
  }
  rejected.print();
  print_line("Searched: " + plain(document["searched"]));
}

void print_ops(const Json& document) {
  Table table({"Op set", "Operator", ">Since", "Kind", "Taken whole by"});
  for (const Json& row : document) {
    table.add({plain(row["domain"]), plain(row["name"]), plain(row["first_version"]),
               plain(row["kind"]), plain(row["backends"])});
  }
  table.print();
}

}  // namespace

Command devices_command() {
  return {"devices", "List the devices", 0,
          [](const Options& options) { return report(options, "devices"); }, print_devices};
}

Command plugins_command() {
  return {"plugins", "List the plugins that were found, and the files that were rejected", 0,
          [](const Options& options) { return report(options, "plugins"); }, print_plugins};
}

Command ops_command() {
  return {"ops", "List the operators, and the devices that take each", 0,
          [](const Options& options) { return report(options, "ops"); }, print_ops};
}

}  // namespace hexrun::cli
