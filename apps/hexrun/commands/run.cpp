// Runs a model once.
#include <fmt/format.h>

#include <cmath>

#include "commands/commands.hpp"
#include "commands/comparison.hpp"
#include "commands/process.hpp"
#include "deploy/reading.hpp"
#include "tensors/npy.hpp"
#include "text/files.hpp"
#include "workload.hpp"

namespace hexrun::cli {
namespace {

constexpr size_t kValuesShown = 6;
constexpr int64_t kDefaultTop = 5;

/// JSON has no numbers for NaN and the infinities, so those are strings.
template <class T>
Json number(T value) {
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
  row["min"] = range ? number(range->first) : Json();
  row["max"] = range ? number(range->second) : Json();
  row["first_values"] = Json::array();
  for (const T value : values.first(std::min(values.size(), kValuesShown))) {
    row["first_values"].push_back(number(value));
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
  if (is_half(tensor.dtype)) {
    add_summary<double>(row, to_doubles(tensor));
  } else {
    visit_dtype(tensor.dtype, [&]<class T>(T) { add_summary(row, tensor.elements<const T>()); });
  }
  return row;
}

void write_outputs(const std::filesystem::path& folder, const std::vector<Port>& outputs) {
  const auto file_of = [](size_t place) { return text(place, ".npy"); };
  Json index = Json::array();
  for (const Port& output : outputs) {
    index.push_back(
        with_type({{"name", output.name}, {"file", file_of(index.size())}}, output.tensor));
  }
  make_folder(folder);
  write_list(folder / "outputs.json", dump(index) + "\n", [&] {
    for (size_t place = 0; place < outputs.size(); ++place) {
      write_npy(folder / file_of(place), outputs[place].tensor);
    }
  });
}

Outcome judge(Json document) {
  std::vector<std::string> complaints;
  for (const Json& row : document.value("comparisons", Json::array())) {
    if (!row["matches"]) {
      complaints.push_back(text("output '", plain(row["name"]), "': ", plain(row["difference"])));
    }
  }
  return {std::move(document), complaints.empty() ? kDone : kMismatch, join(complaints, "\n  ")};
}

Json best_classes(const Result& outputs, const Options& options) {
  Json settings{{"top", options.top.value_or(kDefaultTop)},
                {"labels", options.labels ? Json(*options.labels) : Json()}};
  if (options.activation) {
    settings["activation"] = *options.activation;
  }
  const auto rank = [&] { return deploy::Ranking(deploy::Vision(), settings)({outputs, 0}); };
  return in_context(rank, "output '", outputs[0].name, "'");
}

Outcome run(const Options& options) {
  if (options.gives_answers) {
    return process(options);
  }
  const Workload workload = load_workload(options);
  require_one_shape(workload.feeds);
  const Stopwatch stopwatch;
  const Result result = workload.session.run(workload.feeds.variant(0), reporting(options));
  Json document{{"load_ms", workload.load_ms}, {"run_ms", stopwatch.elapsed_ms()}};

  std::vector<Port> outputs(result.size());
  for (size_t i = 0; i < result.size(); ++i) {
    outputs[i] = result[i];
  }
  // An expected file that is missing must not be found among what this run has just written.
  const Json comparisons = compare_outputs(outputs, workload.runtime, options);
  if (options.output_dir) {
    write_outputs(*options.output_dir, outputs);
  }
  document.update(finish_report(Json::parse(result.report()), options));
  for (const Port& output : outputs) {
    document["outputs"].push_back(summarise(output));
  }
  if (options.top || options.labels) {
    document["top"] = best_classes(result, options);
  }
  if (!comparisons.empty()) {
    document["comparisons"] = comparisons;
  }
  return judge(std::move(document));
}

void print(const Json& document) {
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
  return {"run", "Run a model once, and describe its outputs (the default command)",
          kModelOptions | kInputOptions | kSessionOptions | kOutputOptions | kProfileOption, run,
          print};
}

}  // namespace hexrun::cli
