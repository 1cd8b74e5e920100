// A window that slides over each channel by itself: depthwise convolution, and pooling.
#pragma once

#include "cpu/depthwise/kernels.hpp"
#include "cpu/gemm/epilogue.hpp"
#include "cpu/gemm/packing.hpp"
#include "cpu/runtime/image.hpp"

namespace hexrun::cpu {

struct DepthwiseWeights {
  const float* taps() const { return static_cast<const float*>(storage.get()); }

  std::shared_ptr<void> storage;  ///< [tap][channel]
  std::vector<float> bias;        ///< This is zeros if the source has none.
};

/// Each group of the source is one fp32 channel.
DepthwiseWeights pack_depthwise_weights(Compiler& compiler, const WeightSource& source);

struct WindowProblem {
  WindowKind kind;
  View input;  ///< Images with contiguous channels, as the epilogue's views are.
  Epilogue epilogue;
  Window2d window;
  const DepthwiseWeights* weights = nullptr;  ///< Only a weighted sum has these.

  /// A plain sum is divided by the number of its taps. This says whether those on padding count.
  bool count_pads = false;
};

RowWorkPointer sliding_window_work(Planner& planner, const WindowProblem& problem);

}  // namespace hexrun::cpu
