// Common subexpression elimination, by value numbering: computes once what a graph computes several
// times.
#pragma once

#include "ir/graph.hpp"

namespace hexrun::core {

/// Replaces each inferred node by an earlier one with the same operator, attributes, inputs and
/// pin.
void eliminate_common_subexpressions(Graph& graph);

}  // namespace hexrun::core
