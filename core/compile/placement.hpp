// Chooses a device for each node that computes, and records why.
#pragma once

#include <unordered_map>

#include "graph/graph.hpp"
#include "plugins/devices.hpp"

namespace hexrun::core {

struct Place {
  const Device* device;
  std::string reason;
  bool is_after_failure = false;  ///< Another device accepted the node, and could not compile it.
};

using Placement = std::unordered_map<const Node*, Place>;

struct PlacementRules {
  const Registry& registry;
  const std::vector<Device>& devices;
  bool allow_fallback;

  /// In order of preference.
  std::span<const Device> allowed_for(const Node& node) const;
};

/// Gives each node to the first device that takes it whole or, if it is a composite, takes all of
/// its lowering, which then replaces it in the graph. Throws if some node has no device.
Placement place(Graph& graph, const PlacementRules& rules);

/// Moves nodes that their device has failed to compile to the devices after it, with a notice.
/// Throws `failure` if those do not take them all.
void place_again(Graph& graph, const PlacementRules& rules, const std::vector<const Node*>& nodes,
                 const Error& failure, Placement& placement);

}  // namespace hexrun::core
