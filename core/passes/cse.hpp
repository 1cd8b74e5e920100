// Common subexpression elimination, by value numbering: computes once what a graph computes several
// times.
#pragma once

#include <optional>

#include "base/cache_key.hpp"
#include "ir/graph.hpp"

namespace hexrun::core {

/// Replaces each inferred node by an earlier one with the same operator, attributes, inputs and
/// pin.
void eliminate_common_subexpressions(Graph& graph);

/// Is equal for two nodes that differ only in their inputs. Returns nothing if an attribute is a
/// tensor or a graph.
std::optional<CacheKey> operation_key(const Node& node);

}  // namespace hexrun::core
