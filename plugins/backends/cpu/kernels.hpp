// The micro-kernels of one instruction set. They take pointers, sizes and strides in elements,
// never touch memory beyond what those describe, and cannot fail.
#pragma once

#include <cstdint>
#include <limits>

namespace hexrun::cpu {

inline constexpr float kInfinity = std::numeric_limits<float>::infinity();

/// Applied in registers, as results are stored. A NaN passes through.
struct Bounds {
  float low = -kInfinity;
  float high = kInfinity;
};

/// Rows whose elements are contiguous.
template <class Element>
struct RowsOf {
  operator RowsOf<const Element>() const { return {data, stride}; }

  Element* data = nullptr;
  int64_t stride = 0;
};

using Rows = RowsOf<float>;
using ConstRows = RowsOf<const float>;
using ByteRows = RowsOf<uint8_t>;
using ConstByteRows = RowsOf<const uint8_t>;

struct Extent {
  int64_t rows;
  int64_t columns;
};

/// A few rows of a matrix product: bounds(bias + inputs x weights + residual).
///
/// An input row comes in `taps` pieces of `depth` floats, which is how a convolution reads its
/// window in place. The weights are panels of `Kernels::panel_width` columns, each stored row by
/// row. The last may be narrower, and it and the bias are padded with zeros to whole vectors.
struct GemmTile {
  const float* const* inputs;  ///< Piece t of row r: inputs[t * inputs_per_tap + r] + offsets[t].
  int64_t inputs_per_tap;
  const int64_t* offsets;
  int64_t taps;
  int64_t depth;

  const float* weights;
  int64_t panel_stride;
  int64_t skipped_rows;  ///< Of each panel, for taps that fall wholly on padding.
  const float* bias;

  Extent extent;
  Rows output;
  ConstRows residual;  ///< May be null.
  Bounds bounds;

  /// Memory that a later tile needs, fetched meanwhile: `prefetch_step` bytes a row of weights.
  const char* prefetch;
  int64_t prefetch_step;
};

enum class WindowKind : uint8_t { kWeightedSum, kSum, kMax };

/// Neighbouring pixels of a depthwise convolution or a pooling, whose windows have the same taps.
struct WindowRun {
  WindowKind kind;
  int64_t pixels;
  int64_t channels;
  Extent taps;

  ConstRows input;  ///< From each pixel's first tap.
  Extent tap_steps;

  const float* weights;  ///< [tap row][tap column][channel], for kWeightedSum.
  int64_t weights_row_stride;
  const float* bias;
  float scale;  ///< For kSum.

  Rows output;
  Bounds bounds;
};

/// A function of one element, with up to two parameters.
struct Unary {
  enum Kind : uint8_t {
    kIdentity,
    kClamp,  ///< Between `alpha` and `beta`.
    kLeakyRelu,
    kHardSigmoid,
    kHardSwish,
    kSigmoid,
    kSilu,
    kTanh,
    kExp,
    kExpm1,
    kLog,
    kLog1p,
    kErf,
    kGelu,
    kGeluTanh,
    kNeg,
    kAbs,
    kRoundAway,
    kSqrt,
  };

  Kind kind = kIdentity;
  float alpha = 0;
  float beta = 0;
};

enum class Binary : uint8_t { kAdd, kSub, kMul, kDiv, kPrelu, kMax, kMin };

struct BinaryOperand {
  ConstRows rows;
  bool repeats = false;  ///< Each row is one element, which serves every column.
};

enum class Reduction : uint8_t { kSum, kMax, kMin };

/// A layer norm of each row. `scale` and `shift` have an entry for each column, or are null.
struct Normalization {
  float epsilon;
  bool keeps_mean;
  const float* scale;
  const float* shift;
};

/// A real number is ((byte ^ flip) - zero) x scale. Flipping the top bit makes signed bytes
/// unsigned.
struct Quantization {
  float scale;
  int32_t zero;
  uint8_t flip;
};

inline constexpr int64_t kMaxTileRows = 8;

struct Kernels {
  int64_t lanes;
  int64_t tile_rows;  ///< The most that `gemm` takes.
  int64_t panel_width;

  void (*gemm)(const GemmTile& tile);
  void (*window)(const WindowRun& run);

  /// In these four, the output may be exactly an input.
  void (*unary)(Unary function, Extent extent, ConstRows input, Rows output);
  void (*binary)(Binary function, Extent extent, BinaryOperand a, BinaryOperand b, Rows output);

  /// The softmax of each row of input x scale + mask. The mask may be null.
  void (*softmax)(Extent extent, ConstRows input, float scale, ConstRows mask, Rows output);
  void (*layer_norm)(const Normalization& norm, Extent extent, ConstRows input, Rows output);

  /// A NaN becomes the least byte.
  void (*quantize)(Quantization to, Extent extent, ConstRows input, ByteRows output);
  void (*dequantize)(Quantization from, Extent extent, ConstByteRows input, Rows output);

  /// `extent` is the output's.
  void (*transpose)(Extent extent, ConstRows input, Rows output);

  /// Each writes `scale` times its results, one for each row or one for each column.
  void (*reduce_rows)(Reduction kind, Extent extent, ConstRows input, float scale, float* output);
  void (*reduce_columns)(Reduction kind, Extent extent, ConstRows input, float scale,
                         float* output);
};

}  // namespace hexrun::cpu
