// Replaces a branch whose index is a constant by the body that it takes.
#pragma once

#include <optional>

#include "graph/graph.hpp"

namespace hexrun::core {

/// Returns the new nodes, in order and still pending; nothing if `node` is no such branch.
std::optional<std::vector<Node*>> inline_decided_branch(Graph& graph, Node& node);

}  // namespace hexrun::core
