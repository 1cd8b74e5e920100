// Depth-first tiling, also called layer fusion: Alwani, Chen, Ferdman and Milder, "Fused-Layer CNN
// Accelerators" (2016). Halide calls the same schedule a sliding window.
//
// Layer by layer, a large tensor is written to main memory by one step and read back by the next.
// Depth first, a chain of steps takes turns on one band of rows:
//
//   for each band of the last step's output rows        one task
//     find the rows that each step must make, from the last step to the first
//     for each step, from the first to the last
//       make those rows, into this thread's line buffer for the step's output
//
// So the tensors inside the chain are never whole, and stay in the second-level cache of the core
// that makes them. This file chooses the chains and the bands, and `line_buffers.hpp` runs them.
#pragma once

#include "cpu/plan/plan.hpp"

namespace hexrun::cpu {

/// Replaces each chain of steps that gains by it with one step, which the profile calls `bands`.
void tile_depth_first(Plan& plan, const Machine& machine);

}  // namespace hexrun::cpu
