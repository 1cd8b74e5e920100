// `hexrun calibrate` does min-max calibration for post-training quantisation: over some samples, it
// records the range of each tensor that `--precision int8` would quantise.
#include <fmt/format.h>

#include <cmath>
#include <map>
#include <set>

#include "commands/command.hpp"
#include "inputs/samples.hpp"
#include "lib/deployment/calibration.hpp"
#include "lib/io/files.hpp"
#include "lib/text/parsing.hpp"
#include "outputs/file_guard.hpp"
#include "text/console.hpp"
#include "text/json_text.hpp"
#include "text/progress.hpp"
#include "text/table.hpp"

namespace hexrun::cli {
namespace {

namespace fs = std::filesystem;

/// Any file that is named by mistake must not be lost, even one that this command does not read.
void check_destination(const fs::path& path) {
  std::error_code missing;
  if (!is_stream(path) && fs::file_size(path, missing) > 0 && !missing) {
    const auto could_be = [](std::string_view start) { return start.find('\0') == start.npos; };
    const Json earlier = Json::parse(read_file(path, could_be), nullptr, false, true);
    usage_if(!earlier.is_object() || !earlier.contains("ranges"), "'", path.string(),
             "' is not a calibration file, so it is not replaced");
  }
}

/// Finds the samples, and keeps the output off them. An earlier calibration may lie among them.
std::vector<Sample> guarded_samples(const Arguments& arguments, const Settings& settings,
                                    const Model& model) {
  const fs::path destination = arguments.get<std::string>("calibration");
  const std::vector<InputFile> items =
      find_input_files(arguments.list("samples"),
                       [&](const fs::path& file) { return is_same_file(file, destination); });
  FoundFiles found;
  std::ranges::transform(items, std::back_inserter(found.inputs), &InputFile::file);
  guard_files(arguments, settings, &model, found);
  std::vector<Sample> samples = samples_of(items, model.inputs());
  if (!arguments.has("samples") && arguments.has("input")) {
    samples.push_back({join(arguments.list("input"))});
  }
  usage_if(samples.empty(), "there are no samples; give files or folders with --samples");
  return samples;
}

/// The tensors to observe, by name. The value is true if a convolution or a matmul reads the
/// tensor. If not, an add, a clamp or a pooling does, and its range lets an integer device keep it
/// in int8.
using Candidates = std::map<std::string, bool>;

Candidates quantizable_tensors(const Session& session) {
  static const std::set<std::string> others{"add",      "relu",         "clamp",
                                            "max_pool", "average_pool", "reduce_mean"};
  Candidates candidates;
  const Json explanation = Json::parse(session.explain());
  for (const Json& node : explanation["nodes"]) {
    if (node.value("multiplies", "?").empty()) {
      notice(text(
          "node '", plain(node["name"]),
          "' multiplies a tensor that has no name in the model, so each run measures its range"));
    } else if (node.contains("multiplies")) {
      candidates[node["multiplies"]] = true;
    } else if (others.contains(node["op"]) && !node["device"].is_null()) {
      for (const Json& name : node["reads"]) {
        candidates.emplace(name, false);
      }
    }
  }
  return candidates;
}

/// A mask may rightly hold infinities. Its range is then infinite, and is left out of the file.
void widen(Ranges& ranges, const Port& port, bool is_multiplied) {
  if (port.tensor.dtype != HXR_F32 || port.tensor.size() == 0) {
    return;
  }
  const auto values = port.tensor.elements<const float>();
  if (!std::ranges::all_of(values, [](float x) { return std::isfinite(x); })) {
    require(!is_multiplied, "the tensor '", port.name,
            "' becomes infinite or NaN, so it has no range");
    ranges[std::string(port.name)] = {-INFINITY, INFINITY};
    return;
  }
  const auto [least, greatest] = std::ranges::minmax(values);
  auto& [low, high] =
      ranges.try_emplace(std::string(port.name), std::array<double, 2>{least, greatest})
          .first->second;
  low = std::min<double>(low, least);
  high = std::max<double>(high, greatest);
}

/// Runs the model on samples, and keeps the least and the greatest value of each candidate.
class MinMaxObserver {
 public:
  MinMaxObserver(const Model& model, SessionOptions settings)
      : candidates_(quantizable_tensors(Session(model, settings))) {
    for (const auto& [name, is_multiplied] : candidates_) {
      settings.fetches.push_back(name);
    }
    session_.emplace(model, settings);
  }

  /// A sample that fails leaves no trace in the ranges.
  void measure(const SampleFeeder& feeder, const Sample& sample) {
    Ranges widened = ranges_;
    size_t runs = 0;
    feeder.feed(sample, [&](const std::vector<TensorView>& inputs) {
      const Result result = session_->run(inputs);
      for (size_t i = result.size() - candidates_.size(); i < result.size(); ++i) {
        widen(widened, result[i], candidates_.at(std::string(result[i].name)));
      }
      ++runs;
    });
    ranges_ = std::move(widened);
    has_run_ = has_run_ || runs > 0;
  }

  bool has_run() const { return has_run_; }

  Ranges finite_ranges() const {
    Ranges finite = ranges_;
    std::erase_if(finite, [](const auto& entry) { return std::isinf(entry.second[0]); });
    return finite;
  }

 private:
  Candidates candidates_;
  std::optional<Session> session_;
  Ranges ranges_;
  bool has_run_ = false;
};

/// Goes on past a bad sample, and returns how many there were. If all are bad, the last one throws.
size_t measure_all(MinMaxObserver& observer, const SampleFeeder& feeder,
                   const std::vector<Sample>& samples) {
  Progress progress("Calibrating", samples.size());
  size_t failures = 0;
  for (const Sample& sample : samples) {
    try {
      in_context([&] { observer.measure(feeder, sample); }, "sample '", sample.name, "'");
    } catch (const Error& error) {
      if (++failures == samples.size() || error.status() == HXR_ERROR_DEVICE) {
        throw;
      }
      notice(error.what());
    }
    progress.advance();
  }
  return failures;
}

Outcome calibrate(const Arguments& arguments, const Settings& settings) {
  const deploy::ModelConfig& config = settings.model();
  const std::optional<std::string> destination = arguments.find("calibration");
  usage_if(!destination, "--calibration is missing: it names the file to write");
  check_destination(*destination);
  const Runtime runtime(settings.deployment.runtime);
  const Model model(runtime, config.path, config.loading);
  const std::vector<Sample> samples = guarded_samples(arguments, settings, model);
  const SampleFeeder feeder(InputSettings(arguments, settings), settings, runtime, model);
  MinMaxObserver observer(model, config.session);
  const size_t failures = measure_all(observer, feeder, samples);
  require(observer.has_run(), "'", config.each.value_or(""),
          "' found nothing in the samples, so the model never ran");

  const Json document =
      deploy::calibration_document(observer.finite_ranges(), samples.size() - failures);
  write_file(*destination, {dump(document), "\n"});
  return {document, failures == 0 ? kDone : kBadModelOrInput,
          text(failures, " of ", samples.size(), " samples failed; the ranges are the others'")};
}

void print_calibration(const Json& document) {
  Table table({"Tensor", ">Least", ">Greatest"});
  for (const auto& [name, range] : document["ranges"].items()) {
    table.add({name, fmt::format("{:.4g}", range[0].get<double>()),
               fmt::format("{:.4g}", range[1].get<double>())});
  }
  table.print();
  print_line(
      text("Samples: ", plain(document["samples"]), ". Run with this --calibration to use them."));
}

}  // namespace

Command calibrate_command() {
  return {.name = "calibrate",
          .bit = kCalibrate,
          .summary = "Record activations' ranges for int8 quantisation",
          .usage = "--model PATH --samples PATH --calibration FILE [OPTIONS]",
          .description =
              "Runs a float model on some samples, and writes the least and the greatest value\n"
              "of each tensor that int8 would quantise (min-max calibration). Give that file to\n"
              "the other commands as --calibration. Pre-process the samples as you will the\n"
              "real inputs. An --input goes with every sample.",
          .example =
              "hexrun calibrate --model m.onnx --samples photos --crop 224 --calibration m.json\n"
              "hexrun --model m.onnx --input cat.jpg --crop 224 --calibration m.json",
          .execute = calibrate,
          .print = print_calibration};
}

}  // namespace hexrun::cli
