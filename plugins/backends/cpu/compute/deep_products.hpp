// The way to the matrix product's micro-kernel, for a block of any depth.
//
// A float sum of n terms can drift by about n x 2e-8 of its size. So a very deep block is cut into
// runs, whose sums are added up in doubles.
#pragma once

#include "cpu/kernels.hpp"

namespace hexrun::cpu {

/// The most rows of a block that has pieces.
inline constexpr int64_t kMostPiecedRows = 96;

void multiply_block(const Kernels& kernels, Word word, const GemmBlock& block, Lookahead& ahead);

}  // namespace hexrun::cpu
