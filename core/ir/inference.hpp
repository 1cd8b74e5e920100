// Asks an operator about one node: its outputs' types, its cost, and its outputs themselves.
#pragma once

#include <optional>

#include "ir/graph.hpp"

namespace hexrun::core {

/// One for each of a node's inputs or outputs; null where an input is left out.
using Operands = std::vector<const hxr_tensor*>;

/// Picks `values`' entries from a table that is indexed by id.
Operands operands_in(const Tensors& table, const Values& values);

/// What is known of `values` at load.
Operands known_operands(const Values& values);

/// The outputs' types. Throws if the inputs do not suit the operator.
Tensors infer(const Node& node, const Operands& inputs, uint64_t partial_inputs = 0);

/// Whether the operator's own kernel can compute the node.
bool can_evaluate(const Node& node);

/// Runs that kernel. `types` are the outputs', from `infer`.
Tensors evaluate(const Node& node, const Operands& inputs, Tensors types);

struct Cost {
  std::optional<uint64_t> macs = 0;  ///< None if they depend on an extent that is unknown.
  std::string remark;
};

Cost cost_of(const Node& node, const Operands& inputs, const Operands& outputs);

}  // namespace hexrun::core
