// Gives the devices only a few sizes of batch. With the buckets 1, 4 and 8, a batch of 19 runs as
// 8 + 8 + 4, of which the last has one sample of padding. `sample_cuts.hpp` proves that this leaves
// the outputs as they are; where it cannot, the batch runs whole.
#pragma once

#include "runners/runner.hpp"
#include "runners/sample_cuts.hpp"

namespace hexrun::core {

/// Null if the options have no buckets. Throws if the graph has no batch that could be cut.
std::unique_ptr<const SampleCuts> cuts_for_buckets(const Graph& graph,
                                                   const RunnerOptions& options);

/// Compiles the graph for `options.compile.devices`. Call it within the session's threads.
RunnerPointer compile_with_buckets(std::unique_ptr<Graph> graph, const RunnerOptions& options,
                                   CompileFor compile_for);

}  // namespace hexrun::core
