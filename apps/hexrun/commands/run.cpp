// `hexrun run` runs a model once or step by step, and describes, compares or saves its outputs.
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
#include "outputs/file_guard.hpp"
#include "steps.hpp"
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

std::vector<Port> ports_of(const Result& result) {
  std::vector<Port> outputs(result.size());
  for (size_t i = 0; i < result.size(); ++i) {
    outputs[i] = result[i];
  }
  return outputs;
}

std::string file_of(size_t position) { return text(position, ".npy"); }

void write_outputs(const std::filesystem::path& folder, const std::vector<Port>& outputs) {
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

/// One --expect.
struct Expectation {
  size_t output;
  std::string value;
};

/// A stream's only output takes all the tensors that have no name.
std::vector<Expectation> expectations_of(const std::vector<Port>& outputs,
                                         const Arguments& arguments) {
  const bool takes_all = arguments.has("state") && outputs.size() == 1;
  std::vector<Expectation> expectations;
  std::vector<bool> taken(outputs.size());
  for (const auto& [name, value] : named_first(arguments.list("expect"), outputs)) {
    const size_t index = name ? find_name(*name, names_of(outputs), HXR_ERROR_INVALID,
                                          "--expect: the model has no output")
                              : std::find(taken.begin(), taken.end(), false) - taken.begin();
    usage_if(index >= outputs.size(), "the model has ", outputs.size(),
             " outputs, so none is left for '", value, "'");
    taken[index] = !takes_all;
    expectations.push_back({index, value});
  }
  return expectations;
}

/// An output is expected either at each step, or only at the last.
std::vector<std::vector<Expectation>> expectations_by_step(const std::vector<Port>& outputs,
                                                           const Arguments& arguments,
                                                           size_t steps) {
  const std::vector<Expectation> all = expectations_of(outputs, arguments);
  std::vector<std::vector<Expectation>> by_step(steps);
  std::vector<size_t> met(outputs.size());
  for (const Expectation& one : all) {
    const size_t count = std::ranges::count(all, one.output, &Expectation::output);
    usage_if(count != 1 && count != steps, "--expect: output '", outputs[one.output].name,
             "' is given ", count, " times, but the steps number ", steps,
             "; give it for each step, or once for the last");
    by_step[steps - count + met[one.output]++].push_back(one);
  }
  return by_step;
}

/// Gives a row for each expectation.
Json compare_outputs(const std::vector<Port>& outputs, const std::vector<Expectation>& expectations,
                     const Workload& workload, const Arguments& arguments) {
  const Tolerance tolerance{arguments.get<double>("rtol"), arguments.get<double>("atol")};
  Json rows = Json::array();
  for (const auto& [index, value] : expectations) {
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
  const auto judge = [&](const Json& run, const std::string& place) {
    for (const Json& row : run.value("comparisons", Json::array())) {
      if (!row["matches"]) {
        mismatches.push_back(
            text(place, "output '", plain(row["name"]), "': ", plain(row["difference"])));
      }
    }
  };
  judge(document, "");
  for (size_t step = 0; const Json& row : document.value("steps", Json::array())) {
    judge(row, text("step ", step++, ": "));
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

Json describe_outputs(const Result& result, const Json& comparisons, const Settings& settings) {
  Json description{{"outputs", Json::array()}};
  for (const Port& output : ports_of(result)) {
    description["outputs"].push_back(summarise(output));
  }
  if (settings.model().task == "classes") {
    description["top"] = top_classes(result, settings.model().after);
  }
  if (!comparisons.empty()) {
    description["comparisons"] = comparisons;
  }
  return description;
}

/// The files that a stream reads from folders, and those that it writes under `folder`.
FoundFiles files_of_stream(const Feeds& feeds, const std::filesystem::path& folder,
                           size_t num_outputs) {
  FoundFiles files{.inputs = feeds.found_files()};
  for (size_t step = 0; step < feeds.num_variants(); ++step) {
    files.step_outputs.push_back(folder / text(step) / "outputs.json");
    for (size_t position = 0; position < num_outputs; ++position) {
      files.step_outputs.push_back(folder / text(step) / file_of(position));
    }
  }
  return files;
}

/// The placement and the profile are those of the last step.
Outcome run_steps(const Workload& workload, const Arguments& arguments, const Settings& settings) {
  const ProfileSettings profiling(arguments);
  const std::optional<std::filesystem::path> folder = arguments.find("output-dir");
  Json document{{"load_ms", workload.load_ms}, {"run_ms", 0.0}};
  Json rows = Json::array();
  std::vector<std::vector<Expectation>> expected;
  Steps steps(workload);
  for (size_t step = 0; step < steps.count(); ++step) {
    const bool is_last = step + 1 == steps.count();
    const Stopwatch stopwatch;
    const Result result = steps.take(is_last ? profiling.run_options() : RunOptions());
    Json row{{"run_ms", stopwatch.elapsed_ms()}};
    const std::vector<Port> outputs = ports_of(result);
    if (step == 0) {  // Only a step shows which outputs are not states.
      expected = expectations_by_step(outputs, arguments, steps.count());
      guard_files(arguments, settings, nullptr,
                  folder ? files_of_stream(workload.feeds, *folder, outputs.size())
                         : FoundFiles{.inputs = workload.feeds.found_files()});
    }
    row.update(describe_outputs(
        result, compare_outputs(outputs, expected[step], workload, arguments), settings));
    if (folder) {
      write_outputs(*folder / text(step), outputs);
    }
    if (is_last) {
      document.update(profiling.finish_report(Json::parse(result.report())));
    }
    document["run_ms"] = document["run_ms"].get<double>() + row["run_ms"].get<double>();
    rows.push_back(std::move(row));
  }
  document["steps"] = std::move(rows);
  return judge_comparisons(std::move(document));
}

Outcome run_model(const Arguments& arguments, const Settings& settings) {
  if (settings.gives_answers) {
    return run_deployment(arguments, settings);
  }
  const ProfileSettings profiling(arguments);
  const Workload workload = load_workload(arguments, settings);
  if (!workload.states.empty()) {
    return run_steps(workload, arguments, settings);
  }
  workload.feeds.require_one_variant();
  const Stopwatch stopwatch;
  const Result result = workload.session.run(workload.feeds.variant(0), profiling.run_options());
  Json document{{"load_ms", workload.load_ms}, {"run_ms", stopwatch.elapsed_ms()}};

  const std::vector<Port> outputs = ports_of(result);
  // An expected file that is missing must not be found among what this run has just written.
  const Json comparisons =
      compare_outputs(outputs, expectations_of(outputs, arguments), workload, arguments);
  if (const std::optional<std::string> folder = arguments.find("output-dir")) {
    write_outputs(*folder, outputs);
  }
  document.update(profiling.finish_report(Json::parse(result.report())));
  document.update(describe_outputs(result, comparisons, settings));
  return judge_comparisons(std::move(document));
}

/// Prints a run, or one step of a stream.
void print_outputs(const Json& document) {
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
}

void print_run(const Json& document) {
  if (document.contains("results")) {
    print_answer(document);
    return;
  }
  if (document.contains("steps")) {
    for (size_t step = 0; const Json& row : document["steps"]) {
      print_line(fmt::format("Step {} took {:.1f} ms.", step++, row["run_ms"].get<double>()));
      print_outputs(row);
    }
    print_profile(document);
  } else {
    print_outputs(document);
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
  return {
      .name = "run",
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
          "file.\n"
          "\n"
          "With --state, a recurrent model runs in steps. An input that is given several\n"
          "times, or as a folder, has a value for each step.",
      .example =
          "hexrun --model resnet50.onnx --input cat.jpg --resize 256 --crop 224 --top 5\n"
          "hexrun --config ocr.json --input scans --draw drawn > answers.jsonl\n"
          "hexrun --model vad.onnx --state state=stateN --input input=chunks --input sr=i64:16000",
      .execute = run_model,
      .print = print_run};
}

}  // namespace hexrun::cli
