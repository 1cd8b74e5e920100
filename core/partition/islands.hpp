// Undoes placements whose copies would cost more than their work.
#pragma once

#include "partition/assignment.hpp"

namespace hexrun::core {

/// An island is a connected set of nodes on one device. One that has no MACs, is on a device with
/// memory of its own, and lies between nodes of a single other device, goes to that other device.
void hand_back_islands(const Graph& graph, Placement& placement);

}  // namespace hexrun::core
