#include "workload.hpp"

#include "lib/io/files.hpp"
#include "outputs/exports.hpp"
#include "outputs/file_guard.hpp"
#include "stopwatch.hpp"
#include "text/console.hpp"

namespace hexrun::cli {
namespace {

/// The inputs that the patterns make states of.
std::vector<std::string> state_names(const Model& model, const Session& session,
                                     const States& states) {
  if (states.empty()) {
    return {};
  }
  const Stream stream = in_context([&] { return session.stream(states); }, "--state");
  const std::vector<Port> others = stream.inputs();
  std::vector<std::string> names;
  for (const Port& input : model.inputs()) {
    if (std::ranges::count(others, input.name, &Port::name) == 0) {
      names.emplace_back(input.name);
    }
  }
  return names;
}

}  // namespace

SessionOptions session_options_of(const Arguments& arguments, const Settings& settings) {
  SessionOptions options = settings.model().session_options();
  options.fetches = arguments.list("fetch");
  return options;
}

Workload load_workload(const Arguments& arguments, const Settings& settings) {
  const deploy::ModelConfig& config = settings.model();
  const SessionOptions options = session_options_of(arguments, settings);
  const Stopwatch reading;
  const Runtime runtime(settings.deployment.runtime);
  const Model model(runtime, config.path, config.loading);
  const double reading_ms = reading.elapsed_ms();
  guard_files(arguments, settings, &model);
  const Stopwatch compiling;
  const Session session(model, options);
  const double load_ms = reading_ms + compiling.elapsed_ms();

  const InputSettings given(arguments, settings);
  if (config.each && !given.inputs.empty()) {
    notice(text("'", config.name, "' is given each --input whole, and not what '", *config.each,
                "' finds in it"));
  }
  const States states = arguments.find<States>("state").value_or(States());
  Feeds feeds(given, runtime, model, state_names(model, session, states));
  const std::vector<std::string> filled =
      given.inputs.empty() ? feeds.fill_missing() : std::vector<std::string>();
  feeds.require_complete();
  if (!filled.empty()) {
    notice(text("with no --input, seeded values fill ", join(filled)));
  }
  return {runtime, options, session, states, std::move(feeds), load_ms};
}

size_t failovers_of(const Session& session) { return Json::parse(session.explain())["failovers"]; }

Json ProfileSettings::finish_report(Json report) const {
  if (trace) {
    write_file(*trace, {to_trace(report)});
  }
  for (const char* key : {"timeline", "waits", "transfers"}) {
    report.erase(key);
  }
  if (!prints) {
    report.erase("profile");
  }
  return report;
}

}  // namespace hexrun::cli
