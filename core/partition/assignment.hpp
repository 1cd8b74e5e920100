// Which device has each node, and why; and the question that is put to a device about one node.
#pragma once

#include <optional>
#include <unordered_map>

#include "ir/graph.hpp"
#include "loader/devices.hpp"

namespace hexrun::core {

/// Why a device did not take a node.
struct Refusal {
  const Device* device;
  std::string reason;
  bool failed = false;   ///< The device did not decline: it was lost while it was asked.
  bool is_open = false;  ///< It knows the operator, so the node's open extents may be the reason.
};

struct Assignment {
  const Device* device;
  std::string reason;             ///< For people.
  std::vector<Refusal> refusals;  ///< Of the devices that were asked before this one.
  bool is_after_failure = false;  ///< Another device accepted the node, and could not compile it.

  size_t origin = 0;                       ///< The node's.
  const Device* handed_back_by = nullptr;  ///< It took the node, as part of an island.
  bool is_narrow = false;                  ///< It is a narrow form, which the device has asked for.
  bool is_border = false;  ///< It converts a tensor for such a form, and so is no fallback.
};

using Placement = std::unordered_map<const Node*, Assignment>;

/// Whether the device's backend has the node's operator at all.
bool knows_operator(const Device& device, const Node& node);

/// Returns nothing if the device takes the node whole.
std::optional<Refusal> ask_device(const Device& device, const Node& node);

}  // namespace hexrun::core
