// Serves a device that declines nodes because their extents are open.
//
// At the first run, the model is offered again with that run's shapes. If the listed devices then
// take more of it, it is compiled for those shapes, and so for the next few that come. Any others
// run on the *general* graph, whose extents stay open. A package brings its fixed shapes with it.
#pragma once

#include "runners/runner.hpp"

namespace hexrun::core {

/// What the listed devices make of the graph, with these types of its inputs if any are given.
Survey survey_of(const Graph& graph, const Tensors& types, const CompileOptions& options);

/// Compiles the graph for `options.compile.devices`. Call it within the session's threads.
RunnerPointer compile_with_fixed_shapes(std::unique_ptr<Graph> graph, const RunnerOptions& options,
                                        CompileFor compile_for);

}  // namespace hexrun::core
