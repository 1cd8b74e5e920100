// Replaces a composite, such as `layer_norm`, by its primitives, for a device that takes those but
// not the whole.
#pragma once

#include <optional>

#include "passes/legalizer.hpp"

namespace hexrun::core {

/// Returns whether the node is acceptable as it is.
using NodeFilter = std::function<bool(const Node&)>;

/// Tries the node's lowering, and in turn that of each part that `accepts` turns down. If every
/// part is accepted in the end, the parts replace the node and are returned. Otherwise the graph
/// stays as it was. The parts are in the graph while they are judged, so a backend sees their
/// neighbours.
std::optional<std::vector<Node*>> decompose(Legalizer& legalizer, Node& node,
                                            const NodeFilter& accepts);

}  // namespace hexrun::core
