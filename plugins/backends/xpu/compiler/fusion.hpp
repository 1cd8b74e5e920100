// Groups a partition's nodes into units, and uploads their weights.
#pragma once

#include "xpu/compiler/layer.hpp"

namespace hexrun::xpu {

/// Returns the units in an order in which they can run. Unless fusion is `enabled`, each node is a
/// unit.
std::vector<Unit> fuse(Engine& engine, const sdk::Graph& graph, bool enabled);

}  // namespace hexrun::xpu
