// The user's choice of a device for single nodes, or for all the nodes of an operator.
#pragma once

#include <map>
#include <optional>
#include <span>

#include "ir/graph.hpp"

namespace hexrun::core {

/// Devices' names, by the model's own names for its nodes and its operators.
struct Pins {
  /// Sets the node's pin to its own, or else to its operator's. With neither, it keeps the one that
  /// it has from the branch or the loop around it.
  void apply(Node& node) const;

  bool empty() const { return nodes.empty() && operators.empty(); }

  /// Throws if a pin names nothing in the model.
  void check(const Graph& source) const;

  std::map<std::string, std::string> nodes;
  std::map<std::string, std::string> operators;
};

/// The pin of what a rewrite makes, whose `results` would replace `node` and all that only `node`
/// reads. Nothing if it would merge nodes of two pins, or take a free convolution or matmul to a
/// pinned device. `added` are the nodes that the rewrite made.
std::optional<std::string> pin_after_rewrite(const Node& node, const Values& results,
                                             std::span<Node* const> added);

}  // namespace hexrun::core
