// Topological sort. ONNX asks for sorted nodes, but graphs that were edited by hand or by script
// often are not.
#pragma once

#include "messages.hpp"

namespace hexrun::onnx {

/// Each node after those that it or its bodies read, and otherwise in the file's order. Throws if
/// the nodes form a cycle.
std::vector<const NodeProto*> sorted_nodes(const GraphProto& graph);

/// The node's name or, if it has none, its first output's.
Name display_name(const NodeProto& node);

}  // namespace hexrun::onnx
