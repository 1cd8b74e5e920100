// The one way in which passes add nodes to a graph.
//
// A node is legal if a device could take it: its operator has `infer`, and its outputs have types.
// Legalising a node does the first of these that applies:
//   1. A branch, a loop, or a node that lacks an input's rank or a needed constant stays deferred.
//   2. A frontend's operator is replaced by its lowering, each of whose nodes is legalised in turn.
//   3. Any other node is inferred, and is folded if its inputs are constants.
#pragma once

#include "ir/graph.hpp"
#include "loader/registry.hpp"

namespace hexrun::core {

/// Nodes that a lowering or a rewrite has put in the graph, just before the node that they would
/// replace. Follow it with `Legalizer::commit` or `discard`.
struct Replacement {
  Values results;  ///< What stands for each of that node's outputs. Null where nothing does.
  std::vector<Node*> nodes;
};

/// An `hxr_replace`, or something that calls one of its kind.
using Replacer = std::function<hxr_status(const hxr_node*, hxr_builder*, const hxr_value**)>;

class Legalizer {
 public:
  Legalizer(Graph& graph, const Registry& registry) : graph_(graph), registry_(registry) {}

  Graph& graph() const { return graph_; }
  const Registry& registry() const { return registry_; }

  /// The node may be replaced, and is then gone.
  void legalize(Node& node);

  /// Calls an op set's lowering or rewrite on the node, which stays as it is.
  Replacement propose(const Replacer& replace, Node& node);

  /// Makes the node's readers read `results`, and removes the node.
  void commit(Node& node, const Values& results);

  /// Removes nodes that were proposed. They are in the order in which they were added.
  void discard(std::span<Node* const> nodes);

  /// While this is set, a composite that has HXR_OP_FOLDS_LATE is not folded through its lowering.
  /// The rewrites then still see, say, the `dequantize` of constant weights in a QDQ model.
  bool postpones_late_folds = false;

 private:
  Values results_of(Node& node, int depth);
  Values call_replace(const Replacer& replace, Node& node, int depth);

  Graph& graph_;
  const Registry& registry_;
};

bool reads_only_constants(const Node& node);

}  // namespace hexrun::core
