// `hexrun inspect` describes a model without running it.
#include "commands/command.hpp"
#include "inputs/feeds.hpp"
#include "text/console.hpp"
#include "text/json_text.hpp"
#include "text/table.hpp"

namespace hexrun::cli {
namespace {

Outcome inspect(const Arguments& arguments, const Settings& settings) {
  const Runtime runtime(settings.deployment.runtime);
  const Model model(runtime, settings.model().path, settings.model().loading);
  const auto describe = [&](const Feeds& filled) {
    filled.require_one_variant();
    return model.inspect(filled.variant(0));
  };
  const Feeds feeds(InputSettings(arguments, settings), runtime, model);
  Outcome outcome{Json::parse(feeds.describe_with_guesses(describe))};

  std::vector<std::string> unsupported;
  for (const Json& row : outcome.document["unsupported"]) {
    unsupported.push_back(plain(row["op"]));
  }
  if (!unsupported.empty()) {
    outcome.code = kUnsupported;
    outcome.message = "the model has unsupported operators: " + join(unsupported);
  }
  return outcome;
}

void print_inspection(const Json& document) {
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
  return {.name = "inspect",
          .bit = kInspect,
          .summary = "List a model's inputs, outputs, operators, parameters and MACs",
          .usage = "--model PATH [OPTIONS]",
          .description =
              "Reads a model, and lists its inputs, outputs and operators, and its count of\n"
              "parameters and of multiply-accumulates (MACs). It also lists every unsupported\n"
              "operator, and then exits with 4. It compiles nothing, and opens no device.",
          .example = "hexrun inspect --model rec.onnx --shape x=1x3x48x320",
          .execute = inspect,
          .print = print_inspection};
}

}  // namespace hexrun::cli
