#include "options.hpp"

#include <boost/program_options.hpp>
#include <sstream>

#include "applicability.hpp"
#include "deploy/calibration.hpp"
#include "deploy/config.hpp"
#include "option_values.hpp"
#include "overrides.hpp"
#include "text/files.hpp"
#include "text/parsing.hpp"

namespace hexrun::cli {
namespace {

namespace po = boost::program_options;

constexpr unsigned kHelpColumns = 100;

class Group {
 public:
  explicit Group(const char* title) : description(title, kHelpColumns) {}

  void flag(const char* name, bool& target, bool value, const char* help) {
    const auto store = [&target, value](bool given) { target = given ? value : target; };
    description.add_options()(name, po::bool_switch()->notifier(store), help);
  }

  void list(const char* name, const char* placeholder, std::vector<std::string>& target,
            const char* help) {
    description.add_options()(name, po::value(&target)->value_name(placeholder), help);
  }

  /// A failure of `parse` is reported under the option's name.
  template <class Target, class Parse>
  void value(const char* name, const char* placeholder, Target& target, Parse parse,
             const char* help) {
    const auto store = [&target, name, parse](const std::string& given) {
      in_context([&] { target = parse(given); }, "--", name, " '", given, "'");
    };
    description.add_options()(
        name, po::value<std::string>()->value_name(placeholder)->notifier(store), help);
  }

  po::options_description description;
};

po::options_description general_options(Options& options) {
  Group group("General");
  group.flag("json", options.json, true, "Print one JSON document");
  group.list("plugin", "FILE", options.runtime.plugin_files, "Load this plugin too");
  group.list("plugin-dir", "DIR", options.runtime.plugin_folders,
             "Search this folder for plugins first");
  return group.description;
}

void add_model(Group& group, Options& options) {
  group.value("model", "PATH", options.model, not_empty,
              "A file, or a folder that holds one model");
  group.value("params", "FILE", options.loading.params, not_empty,
              "Paddle's weights, if their name is unusual");
}

po::options_description model_options(Options& options) {
  Group group("Model");
  add_model(group, options);
  group.value("config", "FILE", options.config, not_empty,
              "A deployment file. Other options override it, and --model picks one of its models");
  group.flag("print-config", options.print_config, true,
             "Print the resulting deployment, and stop");
  return group.description;
}

po::options_description init_options(Options& options) {
  Group group("The deployment");
  add_model(group, options);
  group.value("then", "PATH", options.then, not_empty,
              "A second model, for each box or region that the first finds");
  group.value("task", "LIST", options.task, not_empty,
              "Of each model: classes, boxes, mask, regions or text (from its settings or shapes)");
  group.value("labels", "FILE", options.labels, not_empty, "The last model's labels or dictionary");
  group.value("device", "LIST", options.session.devices, not_empty, "(cpu)");
  group.value("config", "FILE", options.config, not_empty, "The file to write (deployment.json)");
  return group.description;
}

po::options_description server_options(serve::Options& server) {
  Group group("Server");
  group.value("host", "ADDRESS", server.host, not_empty, "To listen on (127.0.0.1)");
  group.value("port", "N", server.port, count_from(0, UINT16_MAX), "0 takes a free one (8000)");
  group.value("requests", "N", server.running, count_from(1, 1024), "How many run at once (2)");
  group.value("queue", "N", server.waiting, count_from(0, 1024),
              "How many more may wait. Beyond that, the answer is 429 (128)");
  group.value("max-body-mb", "N", server.body_megabytes, count_from(1, 4096),
              "Of a request. Beyond that, the answer is 413 (64)");
  group.value("upload-timeout", "SECONDS", server.upload_timeout, seconds,
              "For a whole request's upload (30)");
  return group.description;
}

po::options_description input_options(Options& options) {
  Group group("Inputs");
  group.list("input", "[NAME=]X", options.inputs,
             "A .npy file, an ONNX .pb file, a picture, or a literal such as "
             "2x2xf32:1,2,3,4. Unnamed ones bind in order. A deployment also takes a folder");
  group.list("shape", "NAME=1x3x48x320", options.shapes,
             "Fill an input with seeded values. For bench, repeat it to cycle through shapes, or "
             "give a range such as 64..2000");
  group.list("lod", "NAME=0,2,5", options.lods,
             "An input's offsets. Repeat it for each level, the outermost first");
  group.value("seed", "N", options.seed, parse_number<uint64_t>, "For --shape (0)");
  return group.description;
}

po::options_description picture_options(PictureOptions& picture) {
  Group group("Pictures");
  group.value("resize", "N|HxW", picture.resize, picture_size,
              "Scale the shorter side to N, or stretch to HxW (the model's size, if it has one)");
  group.value("crop", "N|HxW", picture.crop, picture_size, "Then keep the centre");
  group.value("white", "X", picture.white, not_negative,
              "The value of white: 1, or 255 for integers");
  group.value("mean", "R,G,B", picture.mean, per_channel, "Subtract this from each pixel (0)");
  group.value("std", "R,G,B", picture.deviation, per_channel, "Then divide by this deviation (1)");
  group.flag("bgr", picture.bgr, true, "Put blue first");
  return group.description;
}

po::options_description session_options(Options& options, unsigned groups) {
  const bool has_model = (groups & kModelOptions) != 0;
  const bool calibrates = (groups & kSampleOptions) != 0;
  SessionOptions& session = options.session;
  Group group("Devices");
  group.value("device", has_model ? "LIST" : "D", session.devices, not_empty,
              has_model ? "In order of preference, with commas; or auto (cpu)" : "(cpu)");
  group.list("device-option", "BACKEND.KEY=VALUE", session.device_options, "Such as x86.isa=avx2");
  group.value(
      "precision", "P", options.precision, not_empty,
      "fp32 to keep products off devices that round to integers; fp16 to use halves on a "
      "GPU or ARM; or int8 to quantise convolutions and matrix products (each device's own)");
  group.value("threads", "N", session.threads, count_from(1),
              "(the CPUs that the process may use)");
  group.value("cache-dir", "DIR", session.cache_folder, std::identity(),
              "For compiled kernels; '' keeps none (~/.cache/hexrun/compiled)");
  group.flag("isolate", session.isolate, true,
             "Run those devices in worker processes, and survive their crashes");
  group.value("isolate-timeout", "SECONDS", session.isolation_timeout_ms, milliseconds,
              "After which a worker's run has hung (30)");
  if (has_model) {
    group.flag("no-fallback", session.fallback, false, "Fail if a node would leave those devices");
    group.flag("no-optimize", session.optimize, false, "Turn off graph rewrites and fusion");
    group.value("timeout", "SECONDS", session.timeout_ms, milliseconds,
                "Stop a run that takes longer");
    group.value("memory-limit-mb", "N", session.memory_limit, bytes_of_megabytes,
                "For packed weights, scratch and tensors");
  }
  if (has_model && !calibrates) {
    group.value("calibration", "FILE", options.calibration, not_empty,
                "Use int8, with these ranges from 'hexrun calibrate' (measured on each run)");
  }
  if (has_model && !calibrates && (groups & kServerOptions) == 0) {
    group.list("fetch", "TENSOR", session.fetches, "Add an inner tensor to the outputs");
  }
  return group.description;
}

po::options_description conform_options(Options& options) {
  Group group("Cases");
  group.list("case", "PATTERN", options.cases, "Run only these, such as 'conv-*'");
  group.value("count", "N", options.count, count_from(1, 10'000),
              "Of cases for a simple operator (30)");
  group.value("seed", "N", options.seed, parse_number<uint64_t>, "Another gives other cases (0)");
  group.value("timeout", "SECONDS", options.timeout, count_from(1, 1'000'000),
              "For one case (300)");
  group.value("junit", "FILE", options.junit, not_empty, "Write the results as JUnit's XML");
  group.value("report", "FILE", options.report, not_empty,
              "Time typical layers too, and write a report in Markdown");
  return group.description;
}

po::options_description report_options(Options& options, unsigned groups) {
  Group group("Report");
  if ((groups & kProfileOption) != 0) {
    group.flag("profile", options.profile, true, "Print the time of each kernel");
    group.value("trace", "FILE", options.trace, not_empty, "Write a run's timeline, for Perfetto");
  }
  if ((groups & kToleranceOption) != 0) {
    group.value("tolerance", "X", options.tolerance, not_negative,
                "Of errors (1e-4 of each value; for int16, fp16 and int8, 0.01, 0.03 and 0.12 of "
                "the norm)");
  }
  if ((groups & kDotOption) != 0) {
    group.value("dot", "FILE", options.dot, not_empty, "Draw the partitions, for Graphviz");
  }
  return group.description;
}

po::options_description output_options(Options& options) {
  Group group("Outputs");
  group.value("output-dir", "DIR", options.output_dir, not_empty,
              "Write 0.npy, 1.npy... and outputs.json");
  group.list("expect", "[NAME=]X", options.expected,
             "Compare an output. Unnamed ones bind in order");
  group.value("rtol", "X", options.rtol, not_negative, "Relative tolerance (1e-4)");
  group.value("atol", "X", options.atol, not_negative, "Absolute tolerance (1e-4)");
  group.value("top", "K", options.top, count_from(1), "Print the first output's best classes");
  group.value("labels", "FILE", options.labels, not_empty, "Their names, one to a line, in UTF-8");
  group.value("activation", "A", options.activation, activation_name,
              "What makes probabilities of their scores: softmax, sigmoid or none (none if the "
              "graph ends in a softmax or a sigmoid, and otherwise softmax)");
  const auto store = [&](const std::string& given) { options.draw = not_empty(given); };
  group.description.add_options()(
      "draw", po::value<std::string>()->value_name("DIR")->implicit_value("drawn")->notifier(store),
      "Save a deployment's pictures with its answers on them. For one, it may be a .png file");
  return group.description;
}

po::options_description bench_options(Options& options) {
  Group group("Timing");
  group.value("warmup", "N", options.warmup, count_from(0), "Runs that are not timed (3)");
  group.value("runs", "N", options.runs, count_from(1, 100'000'000),
              "Timed runs (50, or one for each shape)");
  group.value("requests", "N", options.requests, count_from(1, 1024), "How many are in flight (1)");
  return group.description;
}

po::options_description all_options(Options& options, unsigned groups) {
  po::options_description all(kHelpColumns);
  if ((groups & kModelOptions) != 0) {
    all.add(model_options(options));
  }
  if ((groups & kInputOptions) != 0) {
    all.add(input_options(options)).add(picture_options(options.picture));
  }
  if ((groups & kInitOptions) != 0) {
    all.add(init_options(options));
  }
  if ((groups & kServerOptions) != 0) {
    all.add(server_options(options.server));
  }
  if ((groups & kSessionOptions) != 0) {
    all.add(session_options(options, groups));
  }
  if ((groups & kConformOptions) != 0) {
    all.add(conform_options(options));
  }
  if ((groups & kOutputOptions) != 0) {
    all.add(output_options(options));
  }
  if ((groups & kBenchOptions) != 0) {
    all.add(bench_options(options));
  }
  if ((groups & kSampleOptions) != 0) {
    Group group("Samples");
    group.list("samples", "PATH", options.samples,
               "A file for the input, or a folder of such files. For several inputs, a sample is a "
               "folder of files named after them");
    group.value("calibration", "FILE", options.new_calibration, not_empty, "The file to write");
    all.add(group.description);
  }
  if ((groups & (kProfileOption | kToleranceOption | kDotOption)) != 0) {
    all.add(report_options(options, groups));
  }
  return all.add(general_options(options));
}

/// Stores each option's value where `description` says, and returns their names.
std::set<std::string> store_options(const std::vector<std::string>& arguments,
                                    const po::options_description& description) {
  std::set<std::string> typed;
  try {
    // No abbreviations: a script that used one would break when an option is added.
    const auto style = po::command_line_style::unix_style ^ po::command_line_style::allow_guessing;
    const auto given = po::command_line_parser(arguments).options(description).style(style).run();
    for (const std::string& stray :
         po::collect_unrecognized(given.options, po::include_positional)) {
      fail(HXR_ERROR_USAGE, "'", stray, "' belongs to no option; see --help");
    }
    po::variables_map variables;
    po::store(given, variables);
    po::notify(variables);
    for (const po::option& option : given.options) {
      typed.insert(option.string_key);
    }
  } catch (const po::error& error) {
    fail(HXR_ERROR_USAGE, error.what(), "; see --help");
  }
  return typed;
}

/// A session's precision is left alone unless one was chosen, since choosing fp32 restricts
/// devices.
void apply_precision(Options& options) {
  if (!options.calibration.empty()) {
    usage_if(!options.precision.empty() && options.precision != "int8",
             "--calibration needs --precision int8");
    options.precision = "int8";
    options.session.ranges = deploy::read_calibration(options.calibration);
  }
  if (!options.precision.empty()) {
    options.session.precision = options.precision;
  }
}

}  // namespace

Options parse_options(const std::vector<std::string>& arguments, unsigned groups) {
  const auto takes = [&](OptionGroup group) { return (groups & group) != 0; };
  Options options;
  options.given = store_options(arguments, all_options(options, groups));
  const bool needs_model = takes(kInitOptions) || (takes(kModelOptions) && !options.config);
  usage_if(needs_model && options.model.empty(), "--model is missing; see --help");
  usage_if(std::ranges::count(options.picture.deviation, 0.0) > 0, "--std cannot be 0");
  usage_if(takes(kSampleOptions) && !options.precision.empty() && options.precision != "fp32",
           "ranges are measured before any quantising; drop --precision");
  apply_precision(options);
  options.before = before_from(options.picture);
  if (takes(kModelOptions) && (options.config || options.print_config || takes(kServerOptions))) {
    apply_deployment(options, takes(kSampleOptions));
    options.gives_answers = takes(kOutputOptions) && options.config &&
                            (deploy::has_processing(options.deployment) ||
                             std::ranges::any_of(options.inputs, is_folder));
    if (!options.gives_answers && !options.print_config && !takes(kServerOptions)) {
      require_one_model(options);
    }
  }
  refuse_idle_options(options, groups);
  return options;
}

std::string describe_options(unsigned groups) {
  Options unused;
  std::ostringstream help;
  help << all_options(unused, groups);
  return help.str();
}

}  // namespace hexrun::cli
