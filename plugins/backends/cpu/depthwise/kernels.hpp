// The micro-kernels of windows that slide over each channel by itself: depthwise convolution and
// pooling. Images are NHWC, and the channels lie across a vector's lanes.
//
// A convolution with narrow groups is a depthwise one whose pixels have several *planes*: plane j
// holds input j of every group. The planes follow each other, and each window sums over them all.
#pragma once

#include <span>

#include "cpu/quantization/kernels.hpp"

namespace hexrun::cpu {

/// Pixels of one row of a depthwise convolution's output. There is at least a vector of channels.
struct DepthwiseArgs {
  int64_t pixels;
  int64_t channels;

  RowsOf<const void> input;  ///< The pixels of the first input row that the windows read.
  int64_t input_width;
  int64_t input_row_stride;  ///< The elements from one row of taps to the next.
  int64_t tap_rows;          ///< The window's rows that are not on padding.
  int64_t pad_begin;         ///< The padding on the left of the first pixel's window.

  const float* weights;  ///< [tap row][plane][tap column][channel]
  const float* bias;
  RowsOf<void> output;
  Clamp clamp;
  int64_t planes = 1;

  // These are for an input of bytes, as in `GemmArgs`.
  const Requantization* requantization = nullptr;
  const float* weight_scales = nullptr;
  float input_scale = 1;
  int32_t input_zero_point = 0;
};

/// A depthwise convolution for one width and horizontal stride, with no horizontal dilation.
struct DepthwiseRow {
  int64_t width;
  int64_t stride;
  void (*run)(const DepthwiseArgs& args);

  /// Takes uint8, and weights that are whole numbers. Its sums are exact below 2^24.
  void (*run_on_bytes)(const DepthwiseArgs& args);
};

/// Neighbouring pixels whose windows have the same taps inside the image.
struct WindowArgs {
  int64_t pixels;
  int64_t channels;
  Extent taps;

  ConstRows input;  ///< Each pixel's first tap.
  Extent tap_strides;

  const float* weights;        ///< As in `DepthwiseArgs`. Only a weighted sum reads these three.
  int64_t weights_row_stride;  ///< From one row of taps, or one plane, to the next.
  const float* bias;

  float scale;  ///< Only a plain sum is multiplied by this.
  Rows output;
  Clamp clamp;
  int64_t planes = 1;
};

enum class WindowKind : uint8_t { kWeightedSum, kSum, kMax };

/// A kernel for windows of any size, stride and dilation.
struct WindowRow {
  WindowKind kind;
  void (*run)(const WindowArgs& args);
};

/// A pooling from bytes to bytes. The first fields are as in `WindowArgs`.
struct ByteWindowArgs {
  int64_t pixels;
  int64_t channels;
  Extent taps;
  ConstByteRows input;
  Extent tap_strides;
  ByteRows output;

  ByteQuantization from;  ///< A maximum reads only its `sign_flip`, and neither field after it.
  ByteQuantization to;
  float scale;
};

struct DepthwiseKernels {
  std::span<const DepthwiseRow> depthwise;
  std::span<const WindowRow> windows;  ///< In the order of `WindowKind`.

  /// A window with no taps gives the least integer.
  void (*max_of_bytes)(const ByteWindowArgs& args);

  /// Gives the bytes that the separate operators would. It takes up to `kMaxSummedBytes` taps, and
  /// scales that `Requantization::suits`.
  void (*average_of_bytes)(const ByteWindowArgs& args);
};

}  // namespace hexrun::cpu
