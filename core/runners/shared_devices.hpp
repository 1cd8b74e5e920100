// The devices "A+B". Each has the whole model, and they share the requests and the samples of a
// batch. A request that one fails goes to the others. A model that is too large for one of them
// becomes a pipeline.
#pragma once

#include "runners/runner.hpp"

namespace hexrun::core {

/// A list of devices for each that shares, which has that one in the group's place.
struct SharedLists {
  std::vector<std::string> devices;
  std::vector<std::vector<std::string>> lists;
};

/// Compiles the graph for some of `options.compile.devices`. Call it within the session's threads.
RunnerPointer compile_for_sharing(const Graph& graph, const RunnerOptions& options,
                                  const SharedLists& shared, CompileFor compile_for);

}  // namespace hexrun::core
