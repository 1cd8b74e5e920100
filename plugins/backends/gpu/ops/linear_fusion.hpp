// Finds the work that a linear layer of a few rows can do for its neighbours. A decoder's step
// waits mostly for the barriers between its small dispatches, and each of these saves one:
//
// - Layers that read one input, as Q, K and V do, are one layer with their columns side by side.
// - An RMS norm whose readers are all linear layers is computed by each of them.
// - Of the two layers of a gated linear unit, act(x G) * (x U), the first computes both.
#pragma once

#include "gpu/ops/operators.hpp"

namespace hexrun::gpu {

/// Makes one fused op of each such set of layers. The weights must not have been placed.
void merge_linear_layers(std::vector<FusedOp>& fused_ops, const Limits& limits);

/// Sets `input_norm`, `partner` and `is_absorbed`. The weights must have been placed.
void link_linear_layers(std::vector<FusedOp>& fused_ops);

}  // namespace hexrun::gpu
