// A graph that is compiled when a run first gives its inputs' types, and is cached by them: the
// body of a branch or a loop, or the tail of a graph.
#pragma once

#include "run/lru_cache.hpp"
#include "run/request.hpp"

namespace hexrun::core {

struct CompileOptions;
class Executable;

class Deferred {
 public:
  Deferred(std::unique_ptr<const Graph> graph, const CompileOptions& options, size_t depth = 0);

  const Graph& graph() const { return *graph_; }

  /// An input with no type is absent.
  Tensors run(const Tensors& inputs, const RunContext& context) const;

  /// The types that `run` would give, as far as they can be told without one.
  Tensors output_types(const Tensors& inputs) const;

 private:
  std::shared_ptr<const Executable> compiled_for(const Tensors& inputs) const;

  std::unique_ptr<const Graph> graph_;
  HeldElements constants_;
  const CompileOptions& options_;
  size_t depth_;                          ///< As `Executable` counts it.
  std::vector<bool> needed_as_constant_;  ///< For each input.
  mutable Mutex mutex_;
  mutable LruCache<Executable> compiled_;
  mutable LruCache<Tensors> output_types_;
};

}  // namespace hexrun::core
