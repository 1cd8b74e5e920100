// Winograd's convolution, for small square windows at stride 1.
//
// A tile of the input and each filter are transformed into the same grid of points. The convolution
// is then one matrix product at each point, which takes up to five times fewer multiplications.
#pragma once

#include "cpu/compute/gemm_pass.hpp"
#include "cpu/compute/winograd_weights.hpp"

namespace hexrun::cpu {

/// Null unless it is expected to beat `direct` at this shape. That still makes the results which
/// `WinogradGuard` does not keep.
Work plan_winograd(Planner& planner, const GemmProblem& problem, const WinogradWeights& weights,
                   const std::shared_ptr<const ProductPass>& direct);

}  // namespace hexrun::cpu
