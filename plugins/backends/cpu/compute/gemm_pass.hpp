// Convolution and the matrix product as one computation: each output pixel is a row, which is the
// product of the pixel's window, read in place, with the packed weights.
#pragma once

#include "cpu/compute/epilogue.hpp"
#include "cpu/compute/image.hpp"
#include "cpu/compute/packing.hpp"
#include "cpu/compute/quantized.hpp"

namespace hexrun::cpu {

struct GemmProblem {
  /// The operands whose offsets `groups` gives.
  enum Operand : uint8_t { kInput, kWeights, kBias, kOutput, kResidual };

  void use(const PackedWeights& constant) { packed = &constant; }
  Word word() const { return packed != nullptr ? packed->word : Word::kFloat; }
  const char* kernel_name() const;

  /// For the columns from `first`.
  ColumnTerms terms(const Kernels& kernels, const Frame& frame, int64_t first) const;

  /// What it reads besides its input and its residual.
  std::vector<View> other_operands() const;

  View input;  ///< The first group's images, with contiguous channels; so is the destination.
  Destination destination;
  Window2d window;

  /// Products of one size that differ only in where their operands are.
  sdk::LoopNest<5> groups{{}, {}};

  /// Packed panels: constant ones, or else ones that an earlier step wrote.
  const PackedWeights* packed = nullptr;
  std::optional<View> computed_weights;

  std::optional<ByteParameters> input_bytes;  ///< If the words are integers.
};

class ProductPass : public RowPass {
 public:
  /// Of the first group, on this thread: some pixels, counted in row-major order, and some columns,
  /// which start a panel.
  virtual void run_pixels(const Frame& frame, Range pixels, Range columns,
                          float* scratch) const = 0;
  virtual int64_t scratch_floats() const = 0;
};

std::shared_ptr<const ProductPass> gemm_pass(Planner& planner, const GemmProblem& problem);

}  // namespace hexrun::cpu
