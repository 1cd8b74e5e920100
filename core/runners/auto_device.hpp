// The device "auto". The first run of each size finds the fastest placement on the real devices,
// and the disk cache remembers it. A later session compiles the last one that was found.
#pragma once

#include "runners/runner.hpp"

namespace hexrun::core {

/// Call it within the session's threads.
RunnerPointer compile_for_auto(std::unique_ptr<Graph> graph, RunnerOptions options);

}  // namespace hexrun::core
