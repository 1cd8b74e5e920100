#include "applicability.hpp"

#include "text/parsing.hpp"

namespace hexrun::cli {
namespace {

/// Each of the options is refused if `is_idle`.
struct Rule {
  std::vector<std::string> names;
  bool is_idle;
  std::string_view reason;  ///< Follows the option's name.
};

/// The keys of the `after` of each model that the options are for, if it is among `wanted`.
std::set<std::string> kinds_among(const Options& options, const std::set<std::string>& wanted) {
  std::set<std::string> kinds;
  for (const size_t index : options.selected) {
    const Json after = options.deployment["models"][index].value("after", Json::object());
    if (!after.empty() && wanted.contains(after.begin().key())) {
      kinds.insert(after.begin().key());
    }
  }
  return kinds;
}

bool isolates(const Options& options) {
  return options.session.isolate || std::ranges::any_of(options.selected, [&](size_t index) {
           const Json& isolate = options.deployment["models"][index]["isolate"];
           return isolate.is_array() ? !isolate.empty() : isolate.get<bool>();
         });
}

/// Whether --model names one of the deployment's models, and no option is for that model.
bool selects_for_nothing(const Options& options) {
  static const std::set<std::string> kForOneModel{
      "params",  "device",      "device-option", "precision", "calibration", "isolate-timeout",
      "isolate", "no-fallback", "no-optimize",   "resize",    "crop",        "white",
      "mean",    "std",         "bgr",           "top",       "labels",      "activation"};
  return options.config && options.deployment["models"].size() > 1 &&
         std::ranges::none_of(options.given,
                              [](const std::string& name) { return kForOneModel.contains(name); });
}

std::vector<Rule> rules_for(const Options& options, unsigned groups) {
  const auto takes = [&](OptionGroup group) { return (groups & group) != 0; };
  const bool answers = options.gives_answers;
  const bool serves = takes(kServerOptions) && !options.print_config;
  const bool runs_all = (answers && !options.print_config) || serves;
  const bool fills = !options.shapes.empty() || (options.inputs.empty() && !takes(kSampleOptions));
  const size_t labelled = kinds_among(options, {"classes", "boxes", "mask"}).size();
  return {
      {{"profile", "trace", "output-dir", "expect", "shape", "lod", "fetch", "seed"},
       answers,
       "is for a model's tensors, and this deployment gives answers; try 'hexrun bench' or "
       "--model alone"},
      {{"draw"}, !options.config, "needs --config; 'hexrun init' writes one"},
      {{"draw"}, !answers, "needs a deployment that has processing"},
      {{"top"},
       answers && kinds_among(options, {"classes"}).empty(),
       "is for classes, and no model that it applies to gives them"},
      {{"labels"},
       answers && labelled == 0,
       "is for classes, boxes and masks, and no model that it applies to gives them; the key "
       "'dictionary' names the letters of text"},
      {{"labels"}, labelled > 1, "would go to models of different kinds; choose one with --model"},
      {{"activation"},
       answers && kinds_among(options, {"classes", "text"}).empty(),
       "is for classes and text, and no model that it applies to gives them"},
      {{"activation"}, !answers && !options.top && !options.labels, "needs --top or --labels"},
      {{"params"}, options.selected.size() > 1, "is for one model; choose it with --model"},
      {{"model"},
       runs_all && selects_for_nothing(options),
       "only limits other options to one model here, and none is given; all the models run"},
      {{"rtol", "atol"}, options.expected.empty(), "needs --expect"},
      {{"seed"}, takes(kInputOptions) && !fills, "is for --shape, and no input is filled from it"},
      {{"isolate-timeout"}, !isolates(options), "needs --isolate"},
      {{"timeout"}, takes(kDotOption), "bounds a run, and 'hexrun explain' runs nothing"},
      {{"json"}, serves, "is for a result, and 'hexrun serve' prints none"},
  };
}

}  // namespace

void refuse_idle_options(const Options& options, unsigned groups) {
  for (const Rule& rule : rules_for(options, groups)) {
    for (const std::string& name : rule.names) {
      usage_if(rule.is_idle && options.given.contains(name), "--", name, " ", rule.reason);
    }
  }
}

}  // namespace hexrun::cli
