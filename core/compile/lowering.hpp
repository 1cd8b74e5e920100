// Replaces nodes by others: frontends' operators by their lowerings, and patterns by rewrites.
// Every new node is inferred, and folded if it can be, as it is added.
#pragma once

#include "compile/pins.hpp"
#include "compile/unsupported.hpp"
#include "plugins/registry.hpp"

namespace hexrun::core {

/// The least and the greatest element of some tensors, by their names.
using Ranges = std::map<std::string, std::array<double, 2>>;

class Lowering {
 public:
  /// A lowering whose nodes are in the graph, just before the node that they would replace.
  struct Expansion {
    Values results;
    std::vector<Node*> nodes;
  };

  /// The nodes that it makes have the pins of those that they replace.
  Lowering(Graph& graph, const Registry& registry, const Pins* pins = nullptr)
      : graph_(graph), registry_(registry), pins_(pins) {}

  /// Leaves only primitives, composites, and pending nodes: branches and loops, those that are
  /// unsupported, those that need a rank or a constant which only a run gives, and all that follow.
  /// If `rewrite_all` is to follow, it leaves that to fold what HXR_OP_FOLDS_LATE marks.
  Unsupported lower_all(bool before_rewrites = false);

  /// Asks the op sets which outputs, and which inputs of pending nodes, hold probabilities.
  void find_probabilities();

  /// Applies the op sets' rewrites until none changes anything.
  void rewrite_all();

  /// Applies their quantisers, once. Returns whether any changed a node.
  bool quantize_all(const Ranges& ranges);

  /// Lowers a composite on trial. Follow it with `commit` or `discard`.
  Expansion expand(Node& node);
  void commit(Node& node, const Values& results);
  void discard(const Expansion& expansion);

 private:
  using Hooks = std::vector<hxr_replace> Registry::Domain::*;

  Values settle(Node& node, int depth);
  void settle_in_place(Node& node);
  Values call(hxr_replace replace, Node& node, int depth);
  std::vector<Node*> nodes_since(size_t first_id) const;
  bool rewrite(Node& node, Hooks hooks);
  bool rewrite_each(Hooks hooks);
  void rewrite_until_stable();
  bool fold_late();
  void list_undefined(const Graph& graph, Unsupported& unsupported) const;

  Graph& graph_;
  const Registry& registry_;
  const Pins* pins_;
  bool before_rewrites_ = false;
};

}  // namespace hexrun::core
