// The micro-kernels of softmax and layer norm. Each works on whole rows, and its output may be
// exactly its input.
#pragma once

#include "cpu/runtime/rows.hpp"

namespace hexrun::cpu {

struct LayerNormParameters {
  float epsilon;
  bool keeps_mean;     ///< This makes it RMS norm.
  const float* scale;  ///< `scale` and `shift` have an entry for each column, or are null.
  const float* shift;
};

struct NormalizationKernels {
  /// The softmax of each row of input x scale + mask. The mask may be null.
  void (*softmax)(Extent extent, ConstRows input, float scale, ConstRows mask, Rows output);

  void (*layer_norm)(const LayerNormParameters& norm, Extent extent, ConstRows input, Rows output);
};

}  // namespace hexrun::cpu
