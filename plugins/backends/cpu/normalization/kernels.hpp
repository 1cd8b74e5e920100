// The micro-kernels of softmax and layer norm. The output of each may be exactly its input.
#pragma once

#include "cpu/runtime/rows.hpp"

namespace hexrun::cpu {

struct LayerNormParameters {
  float epsilon;
  bool keeps_mean;     ///< This makes it RMS norm.
  const float* scale;  ///< `scale` and `shift` have an entry for each column, or are null.
  const float* shift;
  bool is_per_row = false;  ///< They have an entry for each row instead, as in instance norm.
};

struct NormalizationKernels {
  /// The softmax of each row of input x scale + mask. The mask may be null.
  void (*softmax)(Extent extent, ConstRows input, float scale, ConstRows mask, Rows output);

  void (*log_softmax)(Extent extent, ConstRows input, Rows output);

  /// The softmax of each column, or its logarithm. `scratch` has room for the whole extent, with
  /// its rows padded to whole vectors.
  void (*softmax_columns)(Extent extent, ConstRows input, bool is_log, float* scratch, Rows output);

  void (*layer_norm)(const LayerNormParameters& norm, Extent extent, ConstRows input, Rows output);
};

}  // namespace hexrun::cpu
