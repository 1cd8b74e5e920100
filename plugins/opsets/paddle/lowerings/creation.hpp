// The elements that an operator holds in its attributes.
#pragma once

#include "lowerings/context.hpp"

namespace hexrun::paddle {

/// A constant from `values`, or from whichever of `fp32_values` and its like is not empty. It has
/// the attribute's `shape`, or else is a list.
Value literal(const LoweringContext& context, hxr_dtype dtype);

}  // namespace hexrun::paddle
