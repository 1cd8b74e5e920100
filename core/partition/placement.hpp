// Placement: chooses a device for each node that computes. It is greedy, in the order of the user's
// list of devices, unless a search has chosen.
#pragma once

#include "partition/assignment.hpp"

namespace hexrun::core {

struct PlacementRules {
  const Registry& registry;
  const std::vector<Device>& devices;
  bool allow_fallback;
  bool is_quiet = false;  ///< A fallback has no notice.

  /// In order of preference.
  std::span<const Device> allowed_for(const Node& node) const;
};

/// The device that each node is offered to before the list.
struct DeviceChoices {
  std::vector<std::string> devices;  ///< Their names, by `Assignment::origin`. Empty for none.
  std::string reason;                ///< For `explain`.
};

/// Gives each node to the first device that takes it whole or, if it is a composite, takes all of
/// its parts; `passes/decomposition.hpp` then puts those in its place. Throws if a node has no
/// device.
Placement place(Graph& graph, const PlacementRules& rules, const DeviceChoices& choices = {});

/// How many nodes would go to a listed device that is no fallback. It decomposes as `place` does.
size_t count_offloaded(Graph& graph, const PlacementRules& rules);

/// Moves nodes that their device has failed to compile to the devices after it, with a notice.
/// Throws `failure` if those do not take them all.
void place_again(Graph& graph, const PlacementRules& rules, const std::vector<Node*>& nodes,
                 const Error& failure, Placement& placement);

}  // namespace hexrun::core
