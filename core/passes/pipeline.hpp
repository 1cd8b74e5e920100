// The passes, in order: from the graph that a format has read to one that devices can be offered.
#pragma once

#include "passes/deferral.hpp"
#include "passes/rewriting.hpp"

namespace hexrun::core {

struct PassOptions {
  bool optimize = true;
  std::optional<Ranges> int8;  ///< Set if convolutions and matmuls are to be quantised.
  Pins pins;
};

/// All the passes but the last, which a package stores the result of. A prebuilt graph is only
/// inferred. Throws if an operator is unsupported.
void lower_and_optimize(Graph& graph, const Registry& registry, const PassOptions& options);

/// `depth` is as for `split_off_deferred`.
SplitGraph run_passes(std::unique_ptr<Graph> graph, const Registry& registry,
                      const PassOptions& options, size_t depth);

}  // namespace hexrun::core
