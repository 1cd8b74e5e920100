// A compiled model with all its inputs: what `run`, `bench` and `verify` start from.
#pragma once

#include "inputs/feeds.hpp"

namespace hexrun::cli {

/// The selected model's options, with its calibration and with the tensors of --fetch.
SessionOptions session_options_of(const Arguments& arguments, const Settings& settings);

struct Workload {
  Runtime runtime;
  SessionOptions options;
  Session session;
  States states;  ///< Those of --state.
  Feeds feeds;
  double load_ms;  ///< It covers discovery, reading and compilation, but not the inputs' files.
};

/// With no --input at all, inputs of known shape are filled with seeded values, after a notice.
Workload load_workload(const Arguments& arguments, const Settings& settings);

/// How many of the session's requests a device has lost or refused, and the next devices have run.
size_t failovers_of(const Session& session);

/// What --profile and --trace ask for.
struct ProfileSettings {
  explicit ProfileSettings(const Arguments& arguments)
      : prints(arguments.has("profile")), trace(arguments.find("trace")) {}

  RunOptions run_options() const { return {.report = true, .profile = prints || trace}; }

  /// Writes the trace, and returns what is to be printed of a run's report.
  Json finish_report(Json report) const;

  bool prints;
  std::optional<std::string> trace;
};

}  // namespace hexrun::cli
