// Shows where a model's nodes would run, and why.
#include "commands/commands.hpp"
#include "file_guard.hpp"
#include "text/drawings.hpp"
#include "text/files.hpp"
#include "workload.hpp"

namespace hexrun::cli {
namespace {

Outcome explain(const Options& options) {
  const Runtime runtime(options.runtime);
  const Model model(runtime, options.model, options.loading);
  guard_files(options, &model);
  const Session session(model, options.session);
  const auto describe = [&](const Feeds& feeds) {
    require_one_shape(feeds);
    // Shapes are worked out from all the inputs or from none, so some alone would do nothing.
    if (!options.inputs.empty() || !options.shapes.empty() || !options.lods.empty()) {
      feeds.require_complete();
    }
    return session.explain(feeds.is_complete() ? feeds.variant(0) : std::vector<TensorView>());
  };
  const Json document = Json::parse(Feeds(options, runtime, model).describe_with_guesses(describe));
  if (options.dot) {
    write_file(*options.dot, {to_dot(document)});
  }
  return {document};
}

std::string names_of(const Json& tensors) {
  std::vector<std::string> names;
  for (const Json& tensor : tensors) {
    const std::string name = tensor["name"];
    names.push_back(name.empty() ? type_text(tensor) : name);
  }
  return join(names);
}

void print(const Json& document) {
  const auto or_dash = [](const Json& value) { return value.is_null() ? "-" : plain(value); };
  Table nodes({"Node", "Operator", "Runs as", "Device", ">Partition", "Why"});
  for (const Json& row : document["nodes"]) {
    nodes.add({plain(row["name"]), plain(row["source_op"]), plain(row["op"]),
               or_dash(row["device"]), or_dash(row["partition"]), plain(row["reason"])});
  }
  nodes.print();

  Table partitions({">Partition", "Device", ">Stage", ">Nodes", ">MACs", "Reads", "Makes"});
  Table units({">Partition", "Runs as one unit", ">Nodes", "From", "To"});
  size_t index = 0;
  for (const Json& row : document["partitions"]) {
    for (const Json& unit : row["units"]) {
      if (const Json& names = unit["nodes"]; !names.empty()) {
        units.add({text(index), plain(unit["name"]), text(names.size()), plain(names.front()),
                   plain(names.back())});
      }
    }
    partitions.add({text(index++), plain(row["device"]), plain(row["stage"]), plain(row["nodes"]),
                    count_text(row["macs"]), names_of(row["inputs"]), names_of(row["outputs"])});
  }
  partitions.print();
  units.print();

  Table copies({"Crosses devices", "Type", "From", "To"});
  for (const Json& row : document["copies"]) {
    copies.add({plain(row["tensor"]["name"]), type_text(row["tensor"]), plain(row["from"]),
                plain(row["to"])});
  }
  copies.print();
  print_placement(document);
}

}  // namespace

Command explain_command() {
  return {"explain", "Show the partitions, the copies, and why each node is where it is",
          kModelOptions | kInputOptions | kSessionOptions | kDotOption, explain, print};
}

}  // namespace hexrun::cli
