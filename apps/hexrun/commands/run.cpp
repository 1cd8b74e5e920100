// `hexrun run` runs a model once, and describes, compares or saves its outputs.
#include <fmt/format.h>

#include <cmath>

#include "commands/command.hpp"
#include "commands/run_deployment.hpp"
#include "comparison.hpp"
#include "inputs/tensor_argument.hpp"
#include "lib/deployment/schema.hpp"
#include "lib/io/files.hpp"
#include "lib/processing/postprocessor.hpp"
#include "lib/tensors/npy.hpp"
#include "lib/text/names.hpp"
#include "lib/text/parsing.hpp"
#include "stopwatch.hpp"
#include "text/console.hpp"
#include "text/json_text.hpp"
#include "text/report_tables.hpp"
#include "text/table.hpp"
#include "workload.hpp"

namespace hexrun::cli {
namespace {

constexpr size_t kValuesShown = 6;

/// JSON has no numbers for NaN and the infinities, so those are strings.
template <class T>
Json json_number(T value) {
  if constexpr (std::is_floating_point_v<T>) {
    return std::isfinite(value) ? Json(value)
                                : Json(std::isnan(value) ? "nan" : fmt::format("{}", value));
  } else {
    return +value;
  }
}

/// The range leaves out NaN.
template <class T>
void add_summary(Json& row, std::span<const T> values) {
  std::optional<std::pair<T, T>> range;
  for (const T value : values) {
    if (!std::isnan(value)) {
      range = range ? std::pair(std::min(range->first, value), std::max(range->second, value))
                    : std::pair(value, value);
    }
  }
  row["min"] = range ? json_number(range->first) : Json();
  row["max"] = range ? json_number(range->second) : Json();
  row["first_values"] = Json::array();
  for (const T value : values.first(std::min(values.size(), kValuesShown))) {
    row["first_values"].push_back(json_number(value));
  }
}

Json with_type(Json row, const TensorView& tensor) {
  row["dtype"] = name_of(tensor.dtype);
  row["shape"] = tensor.copy_shape();
  row["lod"] = unpack_lod(tensor.packed_lod());
  return row;
}

Json summarise(const Port& output) {
  const TensorView& tensor = output.tensor;
  Json row = with_type({{"name", output.name}}, tensor);
  if (is_float16(tensor.dtype)) {
    add_summary<double>(row, to_doubles(tensor));
  } else {
    visit_dtype(tensor.dtype, [&]<class T>(T) { add_summary(row, tensor.elements<const T>()); });
  }
  return row;
}

void write_outputs(const std::filesystem::path& folder, const std::vector<Port>& outputs) {
  const auto file_of = [](size_t position) { return text(position, ".npy"); };
  Json index = Json::array();
  for (const Port& output : outputs) {
    index.push_back(
        with_type({{"name", output.name}, {"file", file_of(index.size())}}, output.tensor));
  }
  make_folder(folder);
  write_list(folder / "outputs.json", dump(index) + "\n", [&] {
    for (size_t position = 0; position < outputs.size(); ++position) {
      write_npy(folder / file_of(position), outputs[position].tensor);
    }
  });
}

/// Gives a row for each --expect.
Json compare_outputs(const std::vector<Port>& outputs, const Workload& workload,
                     const Arguments& arguments) {
  const Tolerance tolerance{arguments.get<double>("rtol"), arguments.get<double>("atol")};
  Json rows = Json::array();
  std::vector<bool> taken(outputs.size());
  for (const auto& [name, value] : named_first(arguments.list("expect"), outputs)) {
    const size_t index = name ? find_name(*name, names_of(outputs), HXR_ERROR_INVALID,
                                          "--expect: the model has no output")
                              : std::find(taken.begin(), taken.end(), false) - taken.begin();
    usage_if(index >= outputs.size(), "the model has ", outputs.size(),
             " outputs, so none is left for '", value, "'");
    taken[index] = true;
    const Port& output = outputs[index];
    const TensorArgument given(value, workload.runtime, workload.options);
    const Array wanted = given.is_picture ? given.preprocess({}, {output})[0] : given.array;
    const std::string found = difference(output.tensor, wanted.view(), tolerance);
    rows.push_back({{"name", output.name}, {"matches", found.empty()}, {"difference", found}});
  }
  return rows;
}

Outcome judge_comparisons(Json document) {
  std::vector<std::string> mismatches;
  for (const Json& row : document.value("comparisons", Json::array())) {
    if (!row["matches"]) {
      mismatches.push_back(text("output '", plain(row["name"]), "': ", plain(row["difference"])));
    }
  }
  return {std::move(document), mismatches.empty() ? kDone : kMismatch, join(mismatches, "\n  ")};
}

/// `given` holds the keys that --top, --labels and --activation have set.
Json top_classes(const Result& outputs, const Json& given) {
  const Json keys = deploy::completed(given, "", deploy::schema_part_of_task("classes"));
  const auto rank = [&] {
    return deploy::TopClasses(deploy::ProcessingRuntime(), keys).run({outputs, 0});
  };
  return in_context(rank, "output '", outputs[0].name, "'");
}

Outcome run_model(const Arguments& arguments, const Settings& settings) {
  if (settings.gives_answers) {
    return run_deployment(arguments, settings);
  }
  const ProfileSettings profiling(arguments);
  const Workload workload = load_workload(arguments, settings);
  workload.feeds.require_one_variant();
  const Stopwatch stopwatch;
  const Result result = workload.session.run(workload.feeds.variant(0), profiling.run_options());
  Json document{{"load_ms", workload.load_ms}, {"run_ms", stopwatch.elapsed_ms()}};

  std::vector<Port> outputs(result.size());
  for (size_t i = 0; i < result.size(); ++i) {
    outputs[i] = result[i];
  }
  // An expected file that is missing must not be found among what this run has just written.
  const Json comparisons = compare_outputs(outputs, workload, arguments);
  if (const std::optional<std::string> folder = arguments.find("output-dir")) {
    write_outputs(*folder, outputs);
  }
  document.update(profiling.finish_report(Json::parse(result.report())));
  for (const Port& output : outputs) {
    document["outputs"].push_back(summarise(output));
  }
  if (settings.model().task == "classes") {
    document["top"] = top_classes(result, settings.model().after);
  }
  if (!comparisons.empty()) {
    document["comparisons"] = comparisons;
  }
  return judge_comparisons(std::move(document));
}

void print_run(const Json& document) {
  if (document.contains("results")) {
    print_answer(document);
    return;
  }
  Table table({"Output", "Type", ">Min", ">Max", "First values"});
  for (const Json& row : document["outputs"]) {
    const std::string lod = row["lod"].empty() ? "" : " LoD " + row["lod"].dump();
    table.add({plain(row["name"]), type_text(row) + lod, plain(row["min"]), plain(row["max"]),
               plain(row["first_values"])});
  }
  table.print();
  std::ranges::for_each(document.value("top", Json::array()), print_classes);
  print_profile(document);
  for (const Json& row : document.value("comparisons", Json::array())) {
    print_line(text("'", plain(row["name"]), row["matches"] ? "' matches." : "' does not match."));
  }
  std::vector<std::string> devices;
  for (const Json& row : document["placement"]) {
    devices.push_back(plain(row["device"]));
  }
  print_line(fmt::format("Loaded in {:.1f} ms, and ran in {:.1f} ms on {}.",
                         document["load_ms"].get<double>(), document["run_ms"].get<double>(),
                         devices.empty() ? "the host" : join(devices, " and ")));
}

}  // namespace

Command run_command() {
  return {.name = "run",
          .bit = kRun,
          .summary = "Run a model or a deployment once (the default command)",
          .usage = "(--model PATH | --config FILE) [--input X]... [OPTIONS]",
          .description =
              "Runs a model once, and prints each output's name, type, shape, range and first\n"
              "values. With no --input, the inputs are filled with random values. The word\n"
              "'run' may be left out.\n"
              "\n"
              "A deployment that has pre- or post-processing gives its answer instead: classes,\n"
              "boxes, a mask or text. For a folder of inputs, it prints a line of JSON for each\n"
              "file.",
          .example =
              "hexrun --model resnet50.onnx --input cat.jpg --resize 256 --crop 224 --top 5\n"
              "hexrun --config ocr.json --input scans --draw drawn > answers.jsonl",
          .execute = run_model,
          .print = print_run};
}

}  // namespace hexrun::cli
