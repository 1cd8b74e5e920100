// Linear layers: the matmuls whose second operand is one large constant matrix, of floats or of
// codes in blocks. With a few rows, as in a language model's step, they only wait for memory.
#pragma once

#include "gpu/ops/operators.hpp"

namespace hexrun::gpu {

bool is_linear(const FusedOp& fused);

/// Returns a linear layer's first operand.
Value rows_of_linear(const FusedOp& fused);

/// The head of each of its parts, or just its own.
std::vector<Node> heads_of(const FusedOp& fused);

/// Layers whose weights one shader can read have equal formats. That of floats is empty.
Shape code_format_of(Node head);

/// Whether the layer's weights are laid out for it alone.
bool has_own_weights(Node head);

/// An upper bound on the device memory that the layer's weights take.
size_t most_weight_bytes(Node head);

/// Whether the linear layers that read or make this value take shaders/linear.comp at this shape.
bool has_few_rows(const Planner& planner, Value value);

}  // namespace hexrun::gpu
