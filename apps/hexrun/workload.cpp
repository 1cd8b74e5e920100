#include "workload.hpp"

#include "file_guard.hpp"
#include "text/drawings.hpp"
#include "text/files.hpp"
#include "text/parsing.hpp"

namespace hexrun::cli {

Workload load_workload(const Options& options) {
  const Stopwatch stopwatch;
  const Runtime runtime(options.runtime);
  const Model model(runtime, options.model, options.loading);
  const double reading_ms = stopwatch.elapsed_ms();
  guard_files(options, &model);
  const Stopwatch compiling;
  const Session session(model, options.session);
  const double load_ms = reading_ms + compiling.elapsed_ms();

  if (const Json settings = options.model_settings();
      settings.contains("each") && !options.inputs.empty()) {
    notice(text("'", plain(settings["name"]), "' is given each --input whole, and not what '",
                plain(settings["each"]), "' finds in it"));
  }
  Feeds feeds(options, runtime, model);
  const std::vector<std::string> filled =
      options.inputs.empty() ? feeds.fill_missing() : std::vector<std::string>();
  feeds.require_complete();
  if (!filled.empty()) {
    notice(text("with no --input, seeded values fill ", join(filled)));
  }
  return {runtime, session, std::move(feeds), load_ms};
}

void require_one_shape(const Feeds& feeds) {
  usage_if(feeds.num_variants() > 1, "--shape: only 'hexrun bench' takes several for an input");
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
