// The device "auto". The graph is compiled for each real device, the first run benchmarks them on
// its own inputs, and the fastest is kept. The disk cache remembers the winner for later sessions.
#pragma once

#include "session/runner.hpp"

namespace hexrun::core {

/// Compiles the graph for one list of devices.
using CompileFor = std::shared_ptr<const Runner> (*)(std::unique_ptr<Graph>, RunnerOptions);

/// Call it within `options.threads`.
std::shared_ptr<const Runner> compile_for_fastest_device(const Graph& graph, RunnerOptions options,
                                                         CompileFor compile_for);

}  // namespace hexrun::core
