// Lowers a source graph: replaces the operators that a file names by those of the `base` op set,
// with shape inference and constant folding on the way.
#pragma once

#include "passes/legalizer.hpp"
#include "passes/pins.hpp"
#include "passes/unsupported.hpp"

namespace hexrun::core {

/// Leaves only primitives, composites and deferred nodes. The deferred ones are the branches and
/// loops, the nodes that need a rank or a constant which only a run gives, and all that follow
/// those. Unsupported nodes stay deferred too, and are returned. New nodes inherit the pins of
/// those that they replace.
UnsupportedNodes lower(Legalizer& legalizer, const Pins& pins = {});

}  // namespace hexrun::core
