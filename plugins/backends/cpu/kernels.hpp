// The micro-kernels of one instruction set. They take pointers, sizes and strides in elements,
// never touch memory beyond what those describe, and cannot fail. Only those that take a row of any
// length, the norms and the reductions, call `pace`, which may throw.
#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <span>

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

/// A tile of a matrix product prefetches once for this many rows of weights.
inline constexpr int kGemmUnroll = 4;

/// Memory that later work needs, which a product fetches meanwhile: `step` bytes at each chance.
struct Lookahead {
  const char* next = nullptr;
  int64_t step = 0;
};

/// What each 32 bits of a product's operands hold. They travel as floats, whatever they are.
enum class Word : uint8_t {
  kFloat,
  kHalves,  ///< Two fp16.
  kPair,    ///< Two int16. Sums of these and of quads are exact.
  kQuad,    ///< Four bytes. The weights' are signed.
};

constexpr bool is_integer(Word word) { return word == Word::kPair || word == Word::kQuad; }

/// What turns each column's sums into results. The lists are padded to whole vectors. With no bias,
/// sums stay as they are, even if they are integers.
struct ColumnTerms {
  const float* bias;
  const float* scales;  ///< For integers: a column's sums are multiplied by its own and by `scale`.
  float scale;

  /// For quads: a column's sums lose the total of its weights, times the inputs' zero point.
  const int32_t* weight_totals;
  int32_t input_zero;
};

/// Some rows of a matrix product: bounds(bias + inputs x weights + residual).
///
/// An input row may come in `taps` pieces of `depth` words, which is how a convolution reads its
/// window in place. The weights are panels of `Kernels::panel_width` columns, each stored row by
/// row. The last may be narrower, and is padded to whole vectors.
struct GemmBlock {
  ConstRows input;             ///< Unless there are pieces.
  const float* const* pieces;  ///< Piece t of row r is at t * extent.rows + r.
  int64_t taps = 1;
  int64_t depth;
  const float* weights;
  int64_t panel_stride;
  ColumnTerms terms;
  Extent extent;
  Rows output;
  ConstRows residual;  ///< May be null, or the output.
  Bounds bounds;
};

using Gemm = void (*)(const GemmBlock& block, Lookahead& ahead);

/// Products of quads, on a CPU that has an instruction for them.
struct QuadKernels {
  Gemm gemm = nullptr;
  double gain = 1;   ///< Its speed over that of pairs.
  uint8_t flip = 0;  ///< 0x80 if its inputs are signed.

  /// A panel holds this many rows' words of one column, and then the next column's. The depth is a
  /// multiple of it.
  int64_t together = 1;
};

/// fp16 arithmetic, on a CPU that has it.
struct HalfKernels {
  Gemm gemm = nullptr;
  double gain = 1;  ///< Its speed over that of floats.
  void (*convert)(Extent extent, ConstRows input, RowsOf<uint16_t> output) = nullptr;
};

/// A square of an image, and its points in Winograd's domain.
struct WinogradTile {
  float* image;  ///< The square's first cell, even if that is on padding.
  Extent steps;
  Extent begin;  ///< Of the cells that exist.
  Extent end;
  int64_t channels;
  Rows points;  ///< A row for each point, padded to whole vectors.
};

inline constexpr int kLargestSide = 8;

/// A number for each cell of a square, or of its outputs.
using Square = std::array<std::array<float, kLargestSide>, kLargestSide>;

/// Sums of squares start from this, so that they are never subnormal, which would be slow.
inline constexpr float kLeastEnergy = 0x1p-100F;

/// A smaller energy may have lost its terms to underflow.
inline constexpr float kLeastSureEnergy = 0x1p30F * kLeastEnergy;

/// For windows of `taps` x `taps`, on squares of `side` x `side` inputs.
struct WinogradKernels {
  int64_t side;
  int64_t taps;
  Word word;

  /// Along one axis: the variance of the rounding errors that an input leaves in an output, in
  /// units of what it leaves in a direct sum. It is indexed by the input first.
  Square gains;

  /// Returns whether the tile is even: see `compute/winograd_guard.hpp`. One of integers always is.
  bool (*inputs)(const WinogradTile& tile, const float* shares);

  /// Makes one line of `side` points from a row of `count` weights for each tap, in whole vectors.
  void (*weights)(int64_t line, int64_t count, ConstRows taps, Rows points);

  void (*outputs)(const WinogradTile& tile, const ColumnTerms& terms, Bounds bounds);
};

/// One row of a depthwise convolution's output. It has at least a vector of channels.
struct DepthwiseRow {
  int64_t pixels;
  int64_t channels;
  ConstRows input;  ///< The pixels of the first row that its windows read.
  int64_t input_width;
  int64_t input_row_step;
  int64_t taps_down;
  int64_t before;        ///< Padding on the left.
  const float* weights;  ///< [tap row][tap column][channel]
  const float* bias;
  Rows output;
  Bounds bounds;
};

struct DepthwiseKernel {
  int64_t width;
  int64_t stride;
  void (*run)(const DepthwiseRow& row);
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
    kSnap,  ///< To the nearest of 256 multiples of `alpha`, the least of which is `beta` times it.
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

/// The most that `Kernels::reduce_columns` takes.
inline constexpr int64_t kReducedColumns = 64;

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

struct Kernels {
  /// Null if it has none.
  Gemm gemm_of(Word word) const {
    return std::array{gemm, halves.gemm, gemm_pairs, quads.gemm}[static_cast<size_t>(word)];
  }

  int64_t lanes;
  int64_t tile_rows;
  int64_t panel_width;

  Gemm gemm;
  Gemm gemm_pairs;
  QuadKernels quads;
  HalfKernels halves;

  std::span<const WinogradKernels> winograd;

  /// For each pixel, the sum of its channels' squares, each times its share. The shares are padded
  /// to whole vectors.
  void (*energies)(std::span<const float* const> pixels, int64_t channels, const float* shares,
                   float* output);

  std::span<const DepthwiseKernel> depthwise;
  void (*window)(const WindowRun& run);

  /// In these four, the output may be exactly an input.
  void (*unary)(Unary function, Extent extent, ConstRows input, Rows output);
  void (*binary)(Binary function, Extent extent, BinaryOperand a, BinaryOperand b, Rows output);

  /// The softmax of each row of input x scale + mask. The mask may be null.
  void (*softmax)(Extent extent, ConstRows input, float scale, ConstRows mask, Rows output);
  void (*layer_norm)(const Normalization& norm, Extent extent, ConstRows input, Rows output);

  /// Writes weight x input, or adds it to the output.
  void (*blend)(float weight, bool adds, Extent extent, ConstRows input, Rows output);

  /// A NaN becomes the least byte.
  void (*quantize)(Quantization to, Extent extent, ConstRows input, ByteRows output);
  void (*dequantize)(Quantization from, Extent extent, ConstByteRows input, Rows output);

  /// Takes the zero point off, and leaves the scale.
  void (*widen)(Quantization from, Extent extent, ConstByteRows input, RowsOf<int16_t> output);

  /// Copies bytes, with the bits of `flip` inverted.
  void (*flip_bytes)(uint8_t flip, Extent extent, ConstByteRows input, ByteRows output);

  /// `extent` is the output's.
  void (*transpose)(Extent extent, ConstRows input, Rows output);

  /// Each writes `scale` times its results, one for each row or one for each column.
  void (*reduce_rows)(Reduction kind, Extent extent, ConstRows input, float scale, float* output);
  void (*reduce_columns)(Reduction kind, Extent extent, ConstRows input, float scale,
                         float* output);
};

}  // namespace hexrun::cpu
