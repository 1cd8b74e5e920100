// Opens a session's devices, and compiles a graph for them with the policies that its options ask
// for.
#pragma once

#include "session/runner.hpp"

namespace hexrun::core {

/// Call it from outside `options.threads`.
std::shared_ptr<const Runner> compile_runner(std::unique_ptr<Graph> graph,
                                             const RunnerOptions& options,
                                             const CancellationToken& cancellation);

}  // namespace hexrun::core
