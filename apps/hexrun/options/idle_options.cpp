#include "options/idle_options.hpp"

#include <set>

#include "lib/deployment/schema.hpp"
#include "lib/text/parsing.hpp"

namespace hexrun::cli {
namespace {

/// Each of the flags is refused if `is_idle`.
struct IdleRule {
  std::vector<Flag> flags;
  bool is_idle;
  std::string_view reason;  ///< It follows the option's name in the message.
};

/// How many kinds of post-processing that have this key there are among the selected models.
size_t count_tasks_with_key(const Settings& settings, const std::string& key) {
  std::set<std::string> tasks;
  for (const size_t index : settings.selected) {
    const std::string& task = settings.deployment.models[index].task;
    if (!task.empty() && deploy::schema_has_key(deploy::schema_part_of_task(task), key)) {
      tasks.insert(task);
    }
  }
  return tasks.size();
}

bool isolates_or_shares(const Settings& settings) {
  return std::ranges::any_of(settings.selected, [&](size_t index) {
    const SessionOptions& session = settings.deployment.models[index].session;
    return session.isolate || !session.isolated.empty() ||
           session.devices.find('+') != std::string::npos;
  });
}

std::vector<IdleRule> idle_rules(const Arguments& arguments, const Settings& settings) {
  const bool answers = settings.gives_answers;
  const bool serves = arguments.command_is(kServe) && !arguments.has("print-config");
  const bool runs_all_models = (answers && !arguments.has("print-config")) || serves;
  const bool has_several_models = settings.deployment.models.size() > 1;
  const bool fills_inputs =
      arguments.has("shape") || (!arguments.has("input") && !arguments.command_is(kCalibrate));
  const size_t labelled_tasks = count_tasks_with_key(settings, "labels");
  return {
      {{"profile", "trace", "output-dir", "expect", "shape", "lod", "fetch", "seed", "state"},
       answers,
       "is for a model's tensors, and this deployment gives answers; try 'hexrun bench' or --model "
       "alone"},
      {{"draw"}, !settings.file, "needs --config; 'hexrun init' writes one"},
      {{"draw"}, !answers, "needs a deployment that has processing"},
      {{"top"},
       answers && count_tasks_with_key(settings, "top") == 0,
       "is for classes, and no model that it applies to gives them"},
      {{"labels"},
       answers && labelled_tasks == 0,
       "is for classes, boxes and masks, and no model that it applies to gives them; the key "
       "'dictionary' names the letters of text"},
      {{"labels"},
       labelled_tasks > 1,
       "would go to models of different kinds; choose one with --model"},
      {{"activation"},
       answers && count_tasks_with_key(settings, "activation") == 0,
       "is for classes and text, and no model that it applies to gives them"},
      {{"activation"},
       !answers && !arguments.has("top") && !arguments.has("labels"),
       "needs --top or --labels"},
      {{"params"}, settings.selected.size() > 1, "is for one model; choose it with --model"},
      {{"model"},
       runs_all_models && has_several_models && arguments.flags_with_key(kModelKey).empty(),
       "only limits other options to one model here, and none is given; all the models run"},
      {{"rtol", "atol"}, !arguments.has("expect"), "needs --expect"},
      {{"seed"},
       arguments.command_is(kFeeding) && !fills_inputs,
       "is for --shape, and no input is filled from it"},
      {{"requests"},
       arguments.has("state"),
       "is for runs that overlap, and a stream's steps cannot"},
      {{"isolate-timeout"},
       !isolates_or_shares(settings),
       "needs --isolate, or devices that share"},
      {{"nodes"}, arguments.has("json"), "is for text, and the JSON always has the nodes"},
      {{"json"}, serves, "is for a result, and 'hexrun serve' prints none"},
  };
}

}  // namespace

void refuse_idle_options(const Arguments& arguments, const Settings& settings) {
  for (const IdleRule& rule : idle_rules(arguments, settings)) {
    for (const Flag& flag : rule.flags) {
      usage_if(rule.is_idle && arguments.has(flag), "--", flag.name, " ", rule.reason);
    }
  }
}

}  // namespace hexrun::cli
