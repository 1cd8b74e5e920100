// A session's graph, compiled for the optional inputs that runs feed. One that is left out stays a
// constant, which can be folded and packed, so each set of fed ones has a compiled variant.
#pragma once

#include "base/lru_cache.hpp"
#include "runners/compilation.hpp"

namespace hexrun::core {

class Variants {
 public:
  /// Compiles the variant in which no optional input is fed. `defaults` are the constants that
  /// those inputs would replace.
  Variants(std::unique_ptr<Graph> graph, const std::vector<const Value*>& defaults,
           RunnerOptions options, const CancellationToken& cancellation);

  /// `fed` has indices among the defaults, in order. Those inputs follow the graph's own.
  RunnerPointer runner_for(const std::vector<size_t>& fed,
                           const CancellationToken& cancellation) const;

  /// As `Compilation` has it.
  HostMemory* host_memory() const { return plain_.host_memory.get(); }

 private:
  std::unique_ptr<Graph> graph_with(const std::vector<size_t>& fed) const;

  std::vector<std::pair<std::string, Tensor>> optional_inputs_;  ///< Names and types.
  RunnerOptions options_;
  std::unique_ptr<const Graph> source_;  ///< Kept only if there are optional inputs.
  HeldElements constants_;               ///< The source's.
  Compilation plain_;

  mutable ForkSafeMutex mutex_;
  mutable LruCache<const Runner> others_;
};

}  // namespace hexrun::core
