// A compiled model with all its inputs: what `run`, `bench` and `verify` start from.
#pragma once

#include <chrono>

#include "feeds.hpp"
#include "text/display.hpp"

namespace hexrun::cli {

class Stopwatch {
 public:
  double elapsed_ms() const {
    return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start_)
        .count();
  }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

struct Workload {
  Runtime runtime;
  Session session;
  Feeds feeds;
  double load_ms;  ///< Discovery, reading and compilation, but not the inputs' files.
};

/// With no --input at all, inputs of known shape are filled with seeded values, after a notice.
Workload load_workload(const Options& options);

/// For the commands that do not cycle through shapes.
void require_one_shape(const Feeds& feeds);

/// How many of the session's requests an isolated device has lost, and the next devices have run.
size_t failovers_of(const Session& session);

/// What a run must record for --profile and --trace.
RunOptions reporting(const Options& options);

/// Writes the --trace, and leaves in a run's report what is to be printed.
Json finish_report(Json report, const Options& options);

}  // namespace hexrun::cli
