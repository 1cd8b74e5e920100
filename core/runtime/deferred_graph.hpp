// A graph that is compiled when a run first gives it inputs: a deferred subgraph, or the body of a
// branch or a loop. `passes/deferral.hpp` says how those arise.
//
// The most recent compiled versions are cached, each with its own packed weights. The key has each
// input's element type and rank, whether it holds probabilities, and the shapes and elements of the
// inputs that a lowering needs as constants. Other extents are not in the key: they stay open, so a
// new shape of a known rank is planned, and not compiled.
#pragma once

#include "base/lru_cache.hpp"
#include "runtime/compile_options.hpp"
#include "runtime/run_context.hpp"

namespace hexrun::core {

class Executable;

class DeferredGraph {
 public:
  DeferredGraph(std::unique_ptr<const Graph> graph, const CompileOptions& options,
                size_t depth = 0);

  const Graph& graph() const { return *graph_; }

  /// An input with no type is absent.
  Task<Tensors> run(const Tensors& inputs, const RunContext& context) const;

  /// The types that `run` would give, as far as they can be told without one.
  Tensors output_types(const Tensors& inputs) const;

 private:
  std::shared_ptr<const Executable> compiled_for(const Tensors& inputs,
                                                 const CancellationToken& cancellation) const;

  std::unique_ptr<const Graph> graph_;
  HeldElements constants_;
  const CompileOptions& options_;
  size_t depth_;                          ///< As for `split_off_deferred`.
  std::vector<bool> needed_as_constant_;  ///< For each input.
  mutable ForkSafeMutex mutex_;
  mutable LruCache<Executable> compiled_;
  mutable LruCache<Tensors> output_types_;
};

}  // namespace hexrun::core
