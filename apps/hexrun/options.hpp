// The command line, parsed and checked.
#pragma once

#include <optional>
#include <set>

#include "hexrun/hexrun.hpp"
#include "serve/serve.hpp"
#include "text/json.hpp"

namespace hexrun::cli {

/// The groups of options that a command may take, as bits.
enum OptionGroup : uint16_t {
  kModelOptions = 1,
  kSessionOptions = 2,
  kOutputOptions = 4,
  kBenchOptions = 8,
  kProfileOption = 16,
  kSampleOptions = 32,
  kConformOptions = 64,
  kToleranceOption = 128,
  kDotOption = 256,
  kInputOptions = 512,
  kServerOptions = 1024,
  kInitOptions = 2048,
};

/// What is left empty was not given.
struct PictureOptions {
  Shape resize;  ///< The shorter side, or the height and the width.
  Shape crop;    ///< A square's side, or the height and the width.
  std::optional<double> white;
  std::vector<double> mean;  ///< One for all channels, or red, green and blue.
  std::vector<double> deviation;
  bool bgr = false;

  bool operator==(const PictureOptions&) const = default;
};

struct Options {
  /// The deployment's entry for the one model of a command that takes one. Empty with no --config.
  Json model_settings() const {
    return config ? deployment["models"][selected.at(0)] : Json::object();
  }

  std::set<std::string> given;  ///< The names of the options that were typed.
  bool json = false;
  RuntimeOptions runtime;

  std::optional<std::string> config;
  bool print_config = false;
  Json deployment;  ///< With the other options applied. Null unless a command needs one.
  std::vector<size_t> selected;  ///< The places of its models that the options are for.
  bool gives_answers = false;    ///< `run` gives its answers, and not one model's tensors.

  std::string model;
  ModelOptions loading;
  std::vector<std::string> inputs;
  std::vector<std::string> shapes;
  std::vector<std::string> lods;
  uint64_t seed = 0;
  PictureOptions picture;
  Json before;  ///< What those and the deployment say.

  SessionOptions session;
  std::string precision;  ///< Empty unless an option or the deployment chose one.
  std::string calibration;
  std::optional<std::string> new_calibration;  ///< The file that `calibrate` writes.
  std::vector<std::string> samples;
  bool profile = false;
  std::optional<std::string> trace;
  std::optional<std::string> dot;

  std::optional<std::string> output_dir;
  std::vector<std::string> expected;
  double rtol = 1e-4;
  double atol = 1e-4;
  std::optional<int64_t> top;
  std::optional<std::string> labels;
  std::optional<std::string> activation;
  std::optional<std::string> draw;

  std::string then;
  std::string task;
  serve::Options server;

  int64_t warmup = 3;
  std::optional<int64_t> runs;
  int64_t requests = 1;

  std::optional<double> tolerance;
  std::vector<std::string> cases;
  int64_t count = 30;
  int64_t timeout = 300;
  std::optional<std::string> junit;
  std::optional<std::string> report;
};

/// Throws HXR_ERROR_USAGE, also for an option of a group that is not in `groups`, or that would
/// have no effect.
Options parse_options(const std::vector<std::string>& arguments, unsigned groups);

std::string describe_options(unsigned groups);

}  // namespace hexrun::cli
