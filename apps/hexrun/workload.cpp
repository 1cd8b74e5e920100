#include "workload.hpp"

#include "text/display.hpp"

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

}  // namespace hexrun::cli
