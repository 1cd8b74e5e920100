// Describes a model without running it.
#include "commands/commands.hpp"
#include "workload.hpp"

namespace hexrun::cli {
namespace {

Outcome inspect(const Options& options) {
  const Runtime runtime(options.runtime);
  const Model model(runtime, options.model, options.loading);
  const auto describe = [&](const Feeds& feeds) {
    require_one_shape(feeds);
    return model.inspect(feeds.variant(0));
  };
  Outcome outcome{Json::parse(Feeds(options, runtime, model).describe_with_guesses(describe))};

  std::vector<std::string> unsupported;
  for (const Json& row : outcome.document["unsupported"]) {
    unsupported.push_back(plain(row["op"]));
  }
  if (!unsupported.empty()) {
    outcome.code = kUnsupported;
    outcome.complaint = "the model has unsupported operators: " + join(unsupported);
  }
  return outcome;
}

void print(const Json& document) {
  Table inputs({"Input", "Type", "Counted as"});
  for (const Json& row : document["inputs"]) {
    inputs.add({plain(row["name"]), type_text(row), shape_text(row["assumed_shape"])});
  }
  Table optional_inputs({"Optional input", "Type"});
  for (const Json& row : document["optional_inputs"]) {
    optional_inputs.add({plain(row["name"]), type_text(row)});
  }
  Table outputs({"Output", "Type"});
  for (const Json& row : document["outputs"]) {
    outputs.add({plain(row["name"]), type_text(row)});
  }
  Table operators({"Operator", "Op set", ">Nodes"});
  for (const Json& row : document["operators"]) {
    operators.add({plain(row["op"]), plain(row["domain"]) + " " + plain(row["version"]),
                   plain(row["nodes"])});
  }
  Table unsupported({"Unsupported", ">Nodes", "First", "Why"});
  for (const Json& row : document["unsupported"]) {
    unsupported.add(
        {plain(row["op"]), plain(row["nodes"]), plain(row["first_node"]), plain(row["reason"])});
  }
  for (const Table* table : {&inputs, &optional_inputs, &outputs, &operators, &unsupported}) {
    table->print();
  }
  const bool needs_shape = document["macs"].is_null() && document["unsupported"].empty();
  print_line(text(
      "Format: ", plain(document["format"]), ". Parameters: ", count_text(document["parameters"]),
      ". MACs: ",
      needs_shape ? "they depend on the inputs; try --shape" : count_text(document["macs"]), "."));
}

}  // namespace

Command inspect_command() {
  return {"inspect", "List a model's inputs, outputs, operators, parameters and MACs",
          kModelOptions | kInputOptions, inspect, print};
}

}  // namespace hexrun::cli
