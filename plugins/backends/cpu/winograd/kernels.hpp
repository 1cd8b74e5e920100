// The contract of the three transforms of Winograd's convolution, and the table that lists them.
// `winograd.hpp` explains the algorithm.
#pragma once

#include <algorithm>
#include <array>
#include <span>
#include <string_view>

#include "common/outlier_rule.hpp"
#include "cpu/gemm/kernels.hpp"

namespace hexrun::cpu {

/// The most inputs, and the most outputs, that a tile has along one axis.
inline constexpr int kMaxTileSize = 12;
inline constexpr int kMaxTileOutputs = 8;

/// A number for each pair of an input and an output along one axis, as [input][output].
using AxisMatrix = std::array<std::array<float, kMaxTileOutputs>, kMaxTileSize>;

/// Sums of squares start from this, so that they are never subnormal, which would be slow.
inline constexpr float kEnergyFloor = 0x1p-100F;

static_assert(kMinReliableEnergy == 0x1p30F * kEnergyFloor);

/// A tile of an NHWC image, and its transformed tile.
struct WinogradTile {
  void* image;     ///< The tile's first pixel, even if that is on padding.
  Extent strides;  ///< The elements from one row, and from one column, to the next.
  Extent begin;    ///< The tile's pixels from `begin` up to `end` lie inside the image.
  Extent end;
  int64_t channels;

  /// Element (y, x) of the transformed tile is row x * (the tile's height) + y. A row holds all the
  /// channels, and is padded to whole vectors.
  RowsOf<void> transformed;
};

/// F(m, r) along one axis of a tile. The default leaves the axis as it is.
struct WinogradAxis {
  constexpr int64_t output_size() const { return (tile_size - filter_size) / stride + 1; }

  int64_t tile_size = 1;
  int64_t filter_size = 1;
  int64_t stride = 1;

  /// The size of G g. The positions beyond it all take its last element.
  int64_t weights = 1;

  /// The variance of the rounding error that an input leaves in an output, in units of what it
  /// leaves in a direct sum. The outlier guard reads it.
  AxisMatrix error_gains{{{1}}};
};

/// A row of the table: F(m x m, r x r), or F(m, r) along x alone.
struct WinogradKernel {
  constexpr int64_t positions() const { return y.tile_size * x.tile_size; }
  constexpr bool is_one_axis() const { return y.tile_size == 1; }

  /// The number of matrices in U, and the one that a position takes.
  constexpr int64_t matrices() const { return y.weights * x.weights; }
  constexpr int64_t matrix_at(int64_t position) const {
    return std::min(position / y.tile_size, x.weights - 1) * y.weights +
           std::min(position % y.tile_size, y.weights - 1);
  }

  std::string_view name;
  WinogradAxis y;
  WinogradAxis x;

  /// The type of the inputs and the weights, before and after their transforms: HXR_F32 or HXR_I16.
  /// The output transform reads the accumulators of that type's GEMM, and always writes floats.
  hxr_dtype dtype;

  /// V = B^T d B. Returns whether the tile is uniform, as `outlier_guard.hpp` defines it, given
  /// each channel's share. A tile of integers always counts as uniform, and needs no shares.
  bool (*transform_input)(const WinogradTile& tile, const float* channel_shares);

  /// Column `x` of U = G g G^T, for `count` filters at once, which is a number of whole vectors.
  /// `taps` has a row for each tap, in row-major order, and `column` gets a row for each y.
  void (*transform_weights)(int64_t x, int64_t count, RowsOf<const void> taps, RowsOf<void> column);

  /// Y = A^T M A, and then the bias, the scales of integers, and the clamp. Only the outputs up to
  /// `tile.end` are written.
  void (*transform_output)(const WinogradTile& tile, const OutputStage& stage, Clamp clamp);
};

struct WinogradTable {
  std::span<const WinogradKernel> rows;

  /// Writes each pixel's energy: the sum of its channels' squares, each times the channel's share.
  /// The shares are padded to whole vectors.
  void (*pixel_energies)(std::span<const float* const> pixels, int64_t channels,
                         const float* channel_shares, float* output);
};

}  // namespace hexrun::cpu
