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
  /// Null if none of `allowed` is chosen.
  const Device* find(size_t origin, std::span<const Device> allowed) const;

  std::vector<std::string> devices;  ///< Their names, by `Node::origin`. Empty for none.
  std::string reason;                ///< For `explain`.
  bool holds_notices = false;        ///< The caller announces this graph's fallbacks.
};

/// Gives each node to the first device that takes it whole or, if it is a composite, takes all of
/// its parts; `passes/decomposition.hpp` then puts those in its place. Throws if a node has no
/// device.
Placement place(Graph& graph, const PlacementRules& rules, const DeviceChoices& choices = {});

/// What the listed devices make of a graph.
struct Survey {
  explicit Survey(const Placement& placement);

  /// It changes the graph as `place` does, but does not mind a node that has no device.
  Survey(Graph& graph, PlacementRules rules);

  size_t offloaded = 0;  ///< The nodes that go to a listed device which is no fallback.
  size_t fallbacks = 0;  ///< Those that leave the listed devices.
  bool has_open_refusal = false;
};

/// A fallback that costs no time gets no notice, though `explain` lists it.
void announce_fallbacks(const Placement& placement);

/// Moves nodes that their device has failed to compile to the devices after it, with a notice.
/// Throws `failure` if those do not take them all.
void place_again(Graph& graph, const PlacementRules& rules, const std::vector<Node*>& nodes,
                 const Error& failure, Placement& placement);

}  // namespace hexrun::core
