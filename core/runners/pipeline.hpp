// Cuts a model that is too large for one device into a stretch for each of several. Runs that
// overlap then keep them all busy, since each has a queue of its own.
#pragma once

#include "runners/runner.hpp"

namespace hexrun::core {

/// The devices start with equal parts of the weights, and one that has no memory for its part gets
/// less. `lack` is why one alone would not do. Call it within the session's threads.
RunnerPointer compile_as_pipeline(const Graph& graph, const CompileOptions& options,
                                  const std::vector<std::string>& devices, const Error& lack);

}  // namespace hexrun::core
