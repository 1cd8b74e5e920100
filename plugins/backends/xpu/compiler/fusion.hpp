// Groups a partition's nodes into units, and uploads their weights.
#pragma once

#include "xpu/compiler/layer.hpp"

namespace hexrun::xpu {

/// In an order in which they can run. Unless `enabled`, each node is a unit.
std::vector<Unit> fuse(Engine& engine, const sdk::Graph& graph, bool enabled);

}  // namespace hexrun::xpu
