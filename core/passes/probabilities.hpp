// Finds the outputs that already lie from 0 to 1, so that an application applies no second softmax.
#pragma once

#include "ir/graph.hpp"
#include "loader/registry.hpp"

namespace hexrun::core {

/// Asks the op sets about the graph's outputs, and about the inputs of its deferred nodes, which
/// carry the answer into the deferred subgraph.
void mark_probabilities(Graph& graph, const Registry& registry);

}  // namespace hexrun::core
