// Groups a partition's nodes into a backend's fused units, and puts those in order.
#pragma once

#include <unordered_map>
#include <unordered_set>

#include "hexrun/sdk/graph.hpp"

namespace hexrun::sdk {

using NodeSet = std::unordered_set<const hxr_node*>;

/// Calls `unit_from(head, taken)` for each node that no earlier unit has taken. The unit's `nodes`
/// are the head, and then any that follow from it and are not in `taken`. A unit runs in the place
/// of its last node, when all that its nodes read has been made.
template <class Unit, class UnitFrom>
std::vector<Unit> fuse_nodes(const Graph& graph, const UnitFrom& unit_from) {
  NodeSet taken;
  std::unordered_map<const hxr_node*, Unit> by_last_node;
  std::vector<Unit> units;
  for (const Node node : graph.nodes) {
    if (!taken.contains(node.get())) {
      Unit unit = unit_from(node, taken);
      taken.insert(unit.nodes.begin(), unit.nodes.end());
      const hxr_node* last = unit.nodes.back();
      by_last_node.emplace(last, std::move(unit));
    }
    if (auto ended = by_last_node.extract(node.get())) {
      units.push_back(std::move(ended.mapped()));
    }
  }
  return units;
}

}  // namespace hexrun::sdk
