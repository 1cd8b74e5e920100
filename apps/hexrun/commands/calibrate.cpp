// Records the range of each tensor that `--precision int8` would quantise, over some samples.
#include <fmt/format.h>

#include <cmath>
#include <map>
#include <set>

#include "commands/commands.hpp"
#include "deploy/calibration.hpp"
#include "feeds.hpp"
#include "text/files.hpp"
#include "text/parsing.hpp"
#include "text/progress.hpp"

namespace hexrun::cli {
namespace {

namespace fs = std::filesystem;

struct Sample {
  std::string name;
  std::vector<std::string> inputs;  ///< As for --input.
};

bool is_folder(const fs::path& path) {
  std::error_code failure;
  const bool result = fs::is_directory(path, failure);
  require(!failure, "cannot read '", path.string(), "': ", failure.message());
  return result;
}

/// A model or a sample that is named by mistake must not be lost.
void check_destination(const fs::path& path) {
  std::error_code missing;
  usage_if(!fs::is_directory(fs::absolute(path).parent_path(), missing), "cannot write '",
           path.string(), "': its folder does not exist");
  if (fs::file_size(path, missing) > 0 && !missing) {
    const Json earlier = Json::parse(read_file(path), nullptr, false);
    usage_if(!earlier.is_object() || !earlier.contains("ranges"), "'", path.string(),
             "' is not a calibration file, so it is not replaced");
  }
}

/// For a model of several inputs, a folder whose files are all named after them is one sample.
void collect(const fs::path& path, const std::vector<Port>& ports, std::vector<Sample>& samples) {
  if (!is_folder(path)) {
    samples.push_back({path, {path}});
    return;
  }
  const std::set<fs::path> entries = entries_of(path);
  Sample whole{path};
  for (const fs::path& entry : entries) {
    if (std::ranges::count(ports, entry.stem().string(), &Port::name) > 0 && !is_folder(entry)) {
      whole.inputs.push_back(text(entry.stem().string(), "=", entry.string()));
    }
  }
  if (!entries.empty() && whole.inputs.size() == entries.size()) {
    samples.push_back(whole);
    return;
  }
  for (const fs::path& entry : entries) {
    collect(entry, ports, samples);
  }
}

/// By name, whether a product reads the tensor. If not, a sum, a clamp or a pooling does, and its
/// range lets an integer device keep it as bytes.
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
    require(!is_multiplied, "it makes '", port.name, "' infinite or NaN");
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

Outcome calibrate(const Options& options) {
  usage_if(options.calibration.empty(), "--calibration is missing: it names the file to write");
  usage_if(options.session.precision != "fp32", "ranges are measured in fp32; drop --precision");
  check_destination(options.calibration);
  const Runtime runtime(options.runtime);
  const Model model(runtime, options.model, options.loading);
  std::vector<Sample> samples;
  for (const std::string& path : options.samples) {
    collect(path, model.inputs(), samples);
  }
  std::erase_if(samples, [&](const Sample& sample) {
    return is_same_file(sample.name, options.calibration);
  });
  if (options.samples.empty() && !options.inputs.empty()) {
    samples.push_back({join(options.inputs)});
  }
  usage_if(samples.empty(), "there are no samples; give files or folders with --samples");

  SessionOptions measuring = options.session;
  const Candidates candidates = quantizable_tensors(Session(model, options.session));
  measuring.fetches.clear();
  for (const auto& [name, is_multiplied] : candidates) {
    measuring.fetches.push_back(name);
  }
  const Session session(model, measuring);
  Ranges ranges;
  Progress progress("Calibrating", samples.size());
  for (const Sample& sample : samples) {
    const auto measure = [&] {
      Options given = options;
      given.inputs.insert(given.inputs.end(), sample.inputs.begin(), sample.inputs.end());
      const Feeds feeds(given, runtime, model);
      feeds.require_complete();
      const Result result = session.run(feeds.variant(0));
      for (size_t i = result.size() - measuring.fetches.size(); i < result.size(); ++i) {
        widen(ranges, result[i], candidates.at(std::string(result[i].name)));
      }
    };
    in_context(measure, "sample '", sample.name, "'");
    progress.advance();
  }
  std::erase_if(ranges, [](const auto& entry) { return std::isinf(entry.second[0]); });
  const Json document = deploy::calibration_document(ranges, samples.size());
  write_file(options.calibration, {dump(document), "\n"});
  return {document};
}

void print(const Json& document) {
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
  return {"calibrate", "Record the ranges that --precision int8 quantises by",
          kModelOptions | kInputOptions | kSessionOptions | kSampleOptions, calibrate, print};
}

}  // namespace hexrun::cli
