// Support for the 16-bit floats, f16 and bf16. Their arithmetic is done in f32: a rewrite inserts
// the casts for every backend, and a wrapper does the same around the reference kernels.
#pragma once

#include "families.hpp"

namespace hexrun::base {

/// Wraps the operators' kernels so that they take 16-bit floats. No such kernel may have a 16-bit
/// output whose size depends on data.
Ops with_fp16(Ops ops);

/// Replaces a node that reads 16-bit floats by the same node on f32, followed by `narrow`. Between
/// two such nodes, nothing is rounded.
Values widen(Node node, Builder builder);

/// Defines `narrow`, the cast back to 16 bits that `widen` inserts and can look through.
Ops narrowing_ops();

}  // namespace hexrun::base
