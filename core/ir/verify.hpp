// The checks that every graph passes, after it is read and after each pass.
#pragma once

#include "ir/graph.hpp"

namespace hexrun::core {

/// Throws unless the graph and its bodies are in SSA form, with nodes that fit their operators.
void verify(const Graph& graph);

/// Throws HXR_ERROR_INVALID unless the node has as many inputs and outputs as its operator takes.
void verify_arity(const Node& node);

/// Throws HXR_ERROR_UNSUPPORTED for an attribute that its operator does not know.
void verify_attributes(const Node& node);

}  // namespace hexrun::core
