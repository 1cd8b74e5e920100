// Convolution and the matrix product as one computation: each output pixel is a row, which is the
// product of the pixel's window, read in place, with the packed weights.
#pragma once

#include "cpu/compute/epilogue.hpp"
#include "cpu/compute/image.hpp"
#include "cpu/compute/packing.hpp"

namespace hexrun::cpu {

struct GemmProblem {
  /// The operands whose offsets `groups` gives.
  enum Operand : uint8_t { kInput, kWeights, kBias, kOutput, kResidual };

  void use(const PackedWeights& packed) {
    weights = packed.weights.get();
    bias = packed.bias.data();
    weight_scales = packed.scales.empty() ? nullptr : packed.scales.data();
  }

  ColumnTerms terms(const Frame& frame, int64_t first) const {
    return {bias != nullptr ? bias + first : nullptr,
            weight_scales != nullptr ? weight_scales + first : nullptr,
            input_scale ? *frame[*input_scale] : 1};
  }

  const char* kernel_name() const { return weight_scales != nullptr ? "int8 gemm" : "gemm"; }

  View input;  ///< The first group's images, with contiguous channels; so is the destination.
  Destination destination;
  Window2d window;

  /// Products of one size that differ only in where their operands are.
  sdk::LoopNest<5> groups{{}, {}};

  /// Packed panels: constant ones, or else ones that an earlier step wrote.
  const float* weights = nullptr;
  std::optional<View> computed_weights;
  const float* bias = nullptr;

  /// If the inputs and the weights are pairs of integers.
  const float* weight_scales = nullptr;
  std::optional<View> input_scale;
};

RowPassPointer gemm_pass(Planner& planner, const GemmProblem& problem);

}  // namespace hexrun::cpu
