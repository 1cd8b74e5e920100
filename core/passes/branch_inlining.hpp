// Replaces a branch whose index is a constant by the body that it takes.
#pragma once

#include <optional>

#include "ir/graph.hpp"

namespace hexrun::core {

/// Returns the new nodes, in order and still deferred; nothing if `node` is no such branch.
std::optional<std::vector<Node*>> inline_constant_branch(Graph& graph, Node& node);

}  // namespace hexrun::core
