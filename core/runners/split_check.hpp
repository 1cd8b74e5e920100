// Tells the user when a list of devices splits a model so badly that the CPU alone is faster.
//
// At the first run of a split model, it times the split and a copy for the CPU alone. The disk
// cache keeps the figures for later sessions, and for `explain`.
#pragma once

#include "runners/runner.hpp"

namespace hexrun::core {

/// Compiles the graph for `options.compile.devices`. Call it within the session's threads.
RunnerPointer compile_with_split_check(std::unique_ptr<Graph> graph, const RunnerOptions& options);

}  // namespace hexrun::core
