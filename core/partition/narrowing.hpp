// Narrowing: gives the devices that ask for it their nodes on int8 or on fp16. Two such nodes that
// follow each other need no conversion between them, so conversions remain only at the borders:
//
//   x: f32 -> quantize -> [ int8.conv -> int8.add -> int8.matmul ] -> dequantize -> y: f32
//             the host                   the device                   the host
//
// The op sets make the narrow forms: see `hxr_op_set.narrow`.
#pragma once

#include "partition/placement.hpp"

namespace hexrun::core {

struct Narrowing {
  /// Whether the node converts a tensor that a narrow form reads or makes.
  bool is_border(const Node& node) const;

  Placement forms;

  /// Why a device has declined a narrow form, by the name of the model's node. That says more than
  /// its reason for declining the same node in floats.
  std::map<std::pair<const Device*, std::string>, Refusal> refusals;
};

/// Replaces each node by its narrow form if the device that would get the node takes that.
Narrowing narrow(Graph& graph, const PlacementRules& rules, const DeviceChoices& choices);

}  // namespace hexrun::core
