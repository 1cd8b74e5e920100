// Depth-first fusion. Neighbouring steps take turns on a band of rows, so the tensors between them
// are only ever a few rows high, and stay in the cache of the core that makes them.
#pragma once

#include "cpu/plan/plan.hpp"

namespace hexrun::cpu {

/// Replaces each chain of steps that gains by it with one step.
void fuse_bands(Plan& plan, const Machine& machine);

}  // namespace hexrun::cpu
