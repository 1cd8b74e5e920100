// Replaces nodes by others: frontends' operators by their lowerings, and patterns by rewrites.
// Every new node is inferred, and folded if it can be, as it is added.
#pragma once

#include "compile/unsupported.hpp"
#include "plugins/registry.hpp"

namespace hexrun::core {

class Lowering {
 public:
  /// A lowering whose nodes are in the graph, just before the node that they would replace.
  struct Expansion {
    Values results;
    std::vector<Node*> nodes;
  };

  Lowering(Graph& graph, const Registry& registry) : graph_(graph), registry_(registry) {}

  /// Leaves only primitives, composites, and pending nodes: branches and loops, those that are
  /// unsupported, those that need a rank or a constant which only a run gives, and all that follow.
  Unsupported lower_all();

  /// Applies the op sets' rewrites until none changes anything.
  void rewrite_all();

  /// Lowers a composite on trial. Follow it with `commit` or `discard`.
  Expansion expand(Node& node);
  void commit(Node& node, const Values& results);
  void discard(const Expansion& expansion);

 private:
  Values settle(Node& node, int depth);
  Values call(hxr_replace replace, Node& node, int depth);
  bool rewrite(Node& node);
  void list_undefined(const Graph& graph, Unsupported& unsupported) const;

  Graph& graph_;
  const Registry& registry_;
};

}  // namespace hexrun::core
