// Keeps a cache's length out of the plans, so that a step at a new length plans nothing.
//
// A backend reads the lengths of a cache at each run: see HXR_DEVICE_GROWS_CACHES. But a model also
// computes with them, to make its mask and its positions, and those nodes have new shapes at every
// step. They are *length arithmetic*: a few small nodes before the first layer. The host evaluates
// them at each run, in a stage of their own that has no plan. The next stage sees their results
// only as growing inputs, or as tensors whose shapes stay the same.
//
// Where a model uses a length in some other way, that length is part of a stage's key as any extent
// is, and each step plans.
#pragma once

#include "ir/graph.hpp"

namespace hexrun::core {

/// Whether the node's outputs after the first are caches, which no node reads.
bool grows_caches(const Node& node);

/// Gives those nodes the role of shape arithmetic, and sets their `is_length_arithmetic`.
void mark_length_arithmetic(Graph& graph);

}  // namespace hexrun::core
