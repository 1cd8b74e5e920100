// Finds the work that a linear layer of a few rows can do for its neighbours. A decoder's step
// waits mostly for the barriers between its small dispatches, and each of these saves one:
//
// - An RMS norm whose readers are all linear layers is computed by each of them.
// - Of the two layers of a gated linear unit, act(x G) * (x U), the first computes both.
#pragma once

#include "gpu/ops/operators.hpp"

namespace hexrun::gpu {

/// Sets `input_norm`, `partner` and `is_absorbed`. The weights must have been placed.
void link_linear_layers(std::vector<FusedOp>& fused_ops);

}  // namespace hexrun::gpu
