// A window that slides over each channel by itself: depthwise convolution, and pooling.
#pragma once

#include "cpu/depthwise/kernels.hpp"
#include "cpu/gemm/epilogue.hpp"
#include "cpu/gemm/packing.hpp"
#include "cpu/quantization/parameters.hpp"
#include "cpu/runtime/image.hpp"

namespace hexrun::cpu {

/// The weights for one output of each group.
struct DepthwiseWeights {
  /// The source has floats. Each of its groups is a channel, and each input of a group is a plane.
  DepthwiseWeights(WeightMemory& memory, const WeightSource& source, int64_t width,
                   int64_t output = 0);

  /// Takes new weights of the same layout.
  void repack(const WeightSource& source);

  const float* taps() const { return static_cast<const float*>(storage.get()); }

  int64_t width;  ///< The taps in a row of the window.
  int64_t output;
  int64_t planes;
  std::shared_ptr<void> storage;  ///< [tap row][plane][tap column][channel]
  std::vector<float> bias;        ///< This is zeros if the source has none.
  std::vector<float> scales;      ///< Only quantised weights have these.
};

/// A float sum of more taps would drift, so a larger window is cut into parts of at most this many.
/// One with several planes must not be larger.
inline constexpr int64_t kMaxPartTaps = 1024;

/// Returns null if a depthwise convolution needs the general kernel, which takes no bytes.
const DepthwiseRow* find_depthwise_kernel(const Kernels& kernels, Window2d window,
                                          int64_t channels);

/// The grids of a pooling that reads and writes bytes.
struct ByteGrids {
  ByteQuantization from;
  ByteQuantization to;
};

struct WindowProblem {
  WindowKind kind;
  View input;  ///< Images with contiguous channels, as the epilogue's views are.
  Epilogue epilogue;
  Window2d window;
  const DepthwiseWeights* weights = nullptr;  ///< Only a weighted sum has these.

  /// A plain sum is divided by the number of its taps. This says whether those on padding count.
  bool count_pads = false;

  std::optional<QuantizationParameters> input_quantization;  ///< For weights on uint8.
  std::optional<ByteGrids> grids;  ///< With these, the epilogue must do nothing.
};

RowWorkPointer sliding_window_work(Planner& planner, const WindowProblem& problem);

}  // namespace hexrun::cpu
