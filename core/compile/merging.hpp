// Computes once what a graph computes several times.
#pragma once

#include "graph/graph.hpp"

namespace hexrun::core {

/// Replaces each inferred node by an earlier one with the same operator, attributes, inputs and
/// pin.
void merge_duplicates(Graph& graph);

}  // namespace hexrun::core
