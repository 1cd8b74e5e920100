// Spatial tiling with halos: cuts a sweep's outputs into tiles whose inputs fit the engine's
// on-chip buffers. The assembler emits this loop nest, and the engine runs the three inner loops:
//
//   for each image, and each tile of `rows` x `columns` outputs:
//     for each block of 16 output channels:
//       LOAD the block's weights, unless they are still on chip
//       LOAD the tile's input with its halo, unless the block before read the same one
//       CONV: for each output pixel of the tile:                  // Output-stationary.
//               for each tap, and each block of 16 input channels:
//                 sums[16] += weights[16][16] * input[16]         // One step, of one cycle.
//
// The halo is the border that neighbouring tiles both read: n outputs along an axis read
// (n - 1) * stride + (size - 1) * dilation + 1 inputs. Small tiles load more halo and more weights.
// A tile that takes over half of the buffer cannot be double-buffered. A roofline model weighs the
// two, after Zhang et al., "Optimizing FPGA-based Accelerator Design for Deep Convolutional Neural
// Networks", FPGA 2015.
#pragma once

#include "fpga/compiler/geometry.hpp"

namespace hexrun::fpga {

/// The limit keeps each command well within the time after which the driver resets the engine.
inline constexpr int64_t kMaxStepsPerCommand = 1 << 20;

/// One axis of a tile's input, halo included, and the window as it slides over just that input.
struct TileWithHalo {
  /// With `may_skip`, inputs that no tap reads are not loaded, if they are evenly spaced. The
  /// loader can skip rows, but not columns.
  TileWithHalo(const WindowAxis& window, int64_t input_size, Range outputs, bool may_skip);

  /// The distance between loaded inputs, which is the unit of the next four fields.
  int64_t spacing;
  int64_t stride;
  int64_t dilation;
  int64_t length;  ///< The length includes the padding, which is never loaded.
  int64_t pad_begin;

  int64_t first;  ///< The index of the first input that is loaded.
  int64_t count;  ///< How many inputs are loaded.
};

/// A tile's extents, in outputs.
struct TileSize {
  int64_t rows;
  int64_t columns;
};

/// What the size of a tile depends on, besides the sweep.
struct TilingContext {
  Grid input;
  bool has_weights = true;  ///< A pooling or a copy has none.
  bool has_residual = false;
  int64_t output_lines_per_position = 1;  ///< The count is 1 for int8, and 4 for int32 sums.
};

/// Returns the tile that fits the buffers and is expected to take the fewest cycles.
TileSize choose_tile(const Sweep& sweep, const TilingContext& context);

}  // namespace hexrun::fpga
