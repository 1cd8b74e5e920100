// Placement: chooses a device for each node that computes. It is greedy, in the order of the user's
// list of devices.
#pragma once

#include "partition/assignment.hpp"

namespace hexrun::core {

struct PlacementRules {
  const Registry& registry;
  const std::vector<Device>& devices;
  bool allow_fallback;

  /// In order of preference.
  std::span<const Device> allowed_for(const Node& node) const;
};

/// Gives each node to the first device that takes it whole or, if it is a composite, takes all of
/// its parts; `passes/decomposition.hpp` then puts those in its place. Throws if a node has no
/// device.
Placement place(Graph& graph, const PlacementRules& rules);

/// Moves nodes that their device has failed to compile to the devices after it, with a notice.
/// Throws `failure` if those do not take them all.
void place_again(Graph& graph, const PlacementRules& rules, const std::vector<Node*>& nodes,
                 const Error& failure, Placement& placement);

}  // namespace hexrun::core
