// Fuses each node with the elementwise nodes that follow it, which become its post-ops.
//
//   conv -> add(residual) -> relu     is one dispatch of the GEMM, with two post-ops
//   mul -> add -> tanh                is one dispatch of the elementwise shader, with three
#pragma once

#include "gpu/ops/operators.hpp"

namespace hexrun::gpu {

/// Returns the fused ops in an order in which they can run. Unless `is_enabled`, each has one node.
std::vector<FusedOp> fuse(const sdk::Graph& graph, bool is_enabled);

}  // namespace hexrun::gpu
