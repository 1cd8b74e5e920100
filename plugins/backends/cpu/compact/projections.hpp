// Multiplies one input by several matrices of compact weights, in one step.
//
//   prepare each row of the input once   normalise it, and round it to int8 or scale it
//   for each block of rows               these loops are the tasks
//     for each projection, and each block of its columns
//       few rows:  a GEMV for each row, straight from the packed weights
//       many rows: decode the block into the thread's scratch memory, and run a GEMM on that
//       the epilogue
//
// A transformer's Q, K and V are three projections of one input. Its gated feed-forward layer,
// activation(x G) × (x U), is one projection with a gate (Shazeer, "GLU Variants Improve
// Transformer", 2020).
#pragma once

#include "cpu/compact/weights.hpp"
#include "cpu/gemm/epilogue.hpp"
#include "cpu/normalization/kernels.hpp"

namespace hexrun::cpu {

struct Projection {
  const CompactWeights* weights;

  /// Its views are matrices with contiguous rows.
  Epilogue epilogue;

  /// If there is a gate, the epilogue has only an output.
  const CompactWeights* gate = nullptr;
  UnaryFunction gate_activation;
};

struct ProjectionInput {
  View matrix;  ///< Its rows are contiguous.
  bool allows_int8;
  std::optional<LayerNormParameters> norm;  ///< Each row is normalised first.
};

/// The weights must outlive the plan. They must all be floats, or all be codes of one size and
/// block.
void plan_projections(Planner& planner, const ProjectionInput& input,
                      std::vector<Projection> projections);

}  // namespace hexrun::cpu
