// Winograd's minimal filtering convolution, for ungrouped windows: Lavin
// and Gray, "Fast Algorithms for Convolutional Neural Networks" (2016).
//
// F(m x m, r x r) makes m x m outputs of an r x r filter g from a tile d of t x t inputs, where the
// tile size t is m + r - 1. With * as the elementwise product,
//
//   Y = A^T [ sum over input channels of (G g G^T) * (B^T d B) ] A
//
// That is t^2 multiplies in place of m^2 r^2: F(4x4, 3x3) takes 36 for 144, and F(6x6, 3x3) takes
// 64 for 324. At each of the t^2 positions of the transformed tile, the sum over channels is a GEMM
// whose M is the tiles, K the input channels and N the output channels. A window along one
// axis takes F(m, r) in the same way, with t positions. At stride 2, a 3 x 3 filter is split into
// its even and odd taps: see `PolyphaseTransforms`.
//
//   at load:  U = G g G^T, packed as t^2 matrices                                 weights.cpp
//   for each block of tiles and each block of output channels: one task           winograd.cpp
//     unless this thread's last task had the same tiles:
//       V = B^T d B for each tile, and find the outputs that an outlier spoils    outlier_guard.hpp
//     for each of the t^2 positions:  M[position] = V[position] x U[position]
//     Y = A^T M A for each tile, and the epilogue
//     compute the spoilt outputs again, by the direct convolution
//
// `kernels-inl.hpp` has the three transforms in two dimensions, and the table of forms.
// `transforms-inl.hpp` has the matrices and their interpolation points, `transforms_int16-inl.hpp`
// has an exact form for integers, and `cost_model.hpp` chooses the tile size.
#pragma once

#include "cpu/gemm/gemm.hpp"
#include "cpu/winograd/weights.hpp"

namespace hexrun::cpu {

/// Returns null unless Winograd's convolution is expected to beat `direct` at this shape. `direct`
/// computes the same problem, and `weights` must outlive the work.
Work plan_winograd(Planner& planner, const GemmProblem& problem, const WinogradWeights& weights,
                   const std::shared_ptr<const BlockedGemm>& direct);

}  // namespace hexrun::cpu
