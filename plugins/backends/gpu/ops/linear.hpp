// Linear layers: the matmuls whose second operand is one large constant matrix, of floats or of
// codes in blocks. With a few rows, as in a language model's step, they only wait for memory.
#pragma once

#include "gpu/ops/operators.hpp"

namespace hexrun::gpu {

bool is_linear(const FusedOp& fused);

/// Returns a linear layer's first operand.
Value rows_of_linear(const FusedOp& fused);

/// Whether two linear layers have weights of one shape and one format.
bool have_like_weights(const FusedOp& one, const FusedOp& other);

/// Whether the linear layers that read or make this value take shaders/linear.comp at this shape.
bool has_few_rows(const Planner& planner, Value value);

}  // namespace hexrun::gpu
