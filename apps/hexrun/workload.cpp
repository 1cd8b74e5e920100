#include "workload.hpp"

#include "text/drawings.hpp"
#include "text/files.hpp"

namespace hexrun::cli {

Workload load_workload(const Options& options) {
  const Stopwatch stopwatch;
  const Runtime runtime(options.runtime);
  const Model model(runtime, options.model, options.loading);
  const Session session(model, options.session);
  const double load_ms = stopwatch.elapsed_ms();

  Feeds feeds(options, runtime, model);
  const std::vector<std::string> filled =
      options.inputs.empty() ? feeds.fill_missing() : std::vector<std::string>();
  feeds.require_complete();
  if (!filled.empty()) {
    notice(text("with no --input, seeded values fill ", join(filled)));
  }
  return {runtime, session, std::move(feeds), load_ms};
}

size_t failovers_of(const Session& session) { return Json::parse(session.explain())["failovers"]; }

RunOptions reporting(const Options& options) {
  return {.report = true, .profile = options.profile || options.trace};
}

Json finish_report(Json report, const Options& options) {
  if (options.trace) {
    write_file(*options.trace, {to_trace(report["timeline"])});
  }
  report.erase("timeline");
  if (!options.profile) {
    report.erase("profile");
  }
  return report;
}

}  // namespace hexrun::cli
