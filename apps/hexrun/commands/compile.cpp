// `hexrun compile` writes a package.
#include <fmt/format.h>

#include "commands/command.hpp"
#include "inputs/shapes.hpp"
#include "inputs/tensor_argument.hpp"
#include "lib/deployment/signature.hpp"
#include "lib/text/parsing.hpp"
#include "outputs/file_guard.hpp"
#include "text/console.hpp"
#include "text/json_text.hpp"
#include "text/table.hpp"

namespace hexrun::cli {
namespace {

/// Some inputs' shapes, by their names, as an entry of `warm_up` has them.
using NamedShapes = std::map<std::string, Shape>;

/// The nth --shape of each input go together. An input that has one keeps it throughout.
std::vector<NamedShapes> typed_shapes(const Arguments& arguments, const std::vector<Port>& inputs) {
  constexpr size_t kMostShapes = 64;
  std::map<std::string, std::vector<Shape>> by_input;
  size_t count = 0;
  for (const std::string& argument : arguments.list("shape")) {
    const NamedArgument given = split_name(argument, inputs);
    usage_if(!given.name && inputs.size() != 1, "--shape '", argument,
             "' needs a name: NAME=", argument);
    std::vector<Shape>& shapes = by_input[given.name ? *given.name : std::string(inputs[0].name)];
    std::ranges::move(
        in_context([&] { return parse_shapes(given.value); }, "--shape '", argument, "'"),
        std::back_inserter(shapes));
    count = std::max(count, shapes.size());
  }
  usage_if(count > kMostShapes, "--shape gives ", count, " shapes, and a package takes ",
           kMostShapes);
  std::vector<NamedShapes> sets(count);
  for (const auto& [name, shapes] : by_input) {
    usage_if(shapes.size() != 1 && shapes.size() != count, "the input '", name, "' has ",
             shapes.size(), " shapes, and another has ", count, "; give it as many, or one");
    for (size_t i = 0; i < count; ++i) {
      sets[i][name] = shapes[i % shapes.size()];
    }
  }
  return sets;
}

Outcome compile_model(const Arguments& arguments, const Settings& settings) {
  const std::optional<std::string> output = arguments.find("output");
  usage_if(!output, "--output is missing; give the package's file, such as model.hexrun");
  const deploy::ModelConfig& config = settings.model();
  const Runtime runtime(settings.deployment.runtime);
  const Model model(runtime, config.path, config.loading);
  guard_files(arguments, settings, &model);
  const auto shapes =
      arguments.has("shape") ? typed_shapes(arguments, model.inputs()) : config.warm_up;
  return {Json::parse(
      deploy::compile_at_shapes(model, config.session_options(), shapes, output.value_or("")))};
}

void print_package(const Json& document) {
  Table table({"Inputs", "Device", "Compiled for", ">Partitions", ">Nodes"});
  for (const Json& graph : document["graphs"]) {
    std::vector<std::string> types;
    for (const Json& input : graph["inputs"]) {
      types.push_back(type_text(input));
    }
    for (const Json& row : graph["placement"]) {
      table.add({join(types), text(plain(row["device"]), row["absent"] ? " (absent)" : ""),
                 plain(row["target"]), plain(row["partitions"]), plain(row["nodes"])});
    }
  }
  table.print();
  print_line(fmt::format("Wrote {} ({:.1f} MB).", plain(document["package"]),
                         document["bytes"].get<double>() / 1e6));
}

}  // namespace

Command compile_command() {
  return {
      .name = "compile",
      .bit = kCompile,
      .summary = "Compile a model for its devices, into a package that starts at once",
      .usage = "--model PATH --output FILE [OPTIONS]",
      .description =
          "Writes one file with the model's placed graph, its weights and what each backend\n"
          "has compiled. --model and deployments load it in the model's place, on the same\n"
          "devices and at the same precision. Some backends compile for hardware that is absent.",
      .example =
          "hexrun compile --model resnet50.onnx --output resnet50.hexrun\n"
          "hexrun compile --model m.onnx --device npu --buckets 1,4 --output m.hexrun",
      .execute = compile_model,
      .print = print_package};
}

}  // namespace hexrun::cli
