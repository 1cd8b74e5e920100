// Arithmetic on f16 and bf16, which is done in f32: by a rewrite for every backend, and by a
// wrapper for the reference kernels.
#pragma once

#include "families.hpp"

namespace hexrun::base {

constexpr bool is_half(hxr_dtype dtype) { return dtype == HXR_F16 || dtype == HXR_BF16; }

/// Makes the rows' kernels take halves. They have no output of halves whose size depends on data.
Ops with_halves(Ops ops);

/// Replaces a node that reads halves by one that reads f32. Between such nodes nothing is rounded.
Values widen(Node node, Builder builder);

/// The composite `narrow`, which ends each such stretch.
Ops narrowing_ops();

}  // namespace hexrun::base
