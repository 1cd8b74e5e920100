// Convolution and the matrix product as one computation: each output pixel is a row, which is the
// product of the pixel's window, read in place, with the packed weights.
#pragma once

#include "cpu/compute/epilogue.hpp"
#include "cpu/compute/image.hpp"

namespace hexrun::cpu {

struct GemmProblem {
  /// The operands whose offsets `groups` gives.
  enum Operand : uint8_t { kInput, kWeights, kBias, kOutput, kResidual };

  View input;  ///< The first group's images, with contiguous channels; so is the destination.
  Destination destination;
  Window2d window;

  /// Products of one size that differ only in where their operands are.
  sdk::LoopNest<5> groups{{}, {}};

  /// Packed panels: constant ones, or else ones that an earlier step wrote.
  const float* weights = nullptr;
  std::optional<View> computed_weights;
  const float* bias = nullptr;
};

Work plan_gemm_pass(const Kernels& kernels, const GemmProblem& problem);

}  // namespace hexrun::cpu
