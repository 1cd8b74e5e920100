// How the tiles of Winograd's convolution lie along one axis of an image.
//
// At a dilation d, the outputs whose index is p modulo d read only inputs that are d apart. So each
// such phase is an undilated convolution, and d tiles, one of each phase, interleave.
#pragma once

#include "cpu/runtime/image.hpp"
#include "cpu/winograd/kernels.hpp"

namespace hexrun::cpu {

struct TiledAxis {
  /// The outputs from one set of interleaved tiles to the next.
  int64_t period() const { return outputs * window.dilation; }

  int64_t count_tiles(int64_t extent) const {
    return extent / period() * window.dilation + std::min(extent % period(), window.dilation);
  }

  int64_t first_output(int64_t tile) const {
    return window.dilation == 1 ? tile * outputs
                                : tile / window.dilation * period() + tile % window.dilation;
  }

  int64_t first_input(int64_t output) const { return window.index(output, 0); }

  /// The number of a tile's pixels, from its `first`, that lie before the pixel `end`.
  int64_t pixels_before(int64_t first, int64_t end) const {
    return window.dilation == 1 ? end - first : divide_up(end - first, window.dilation);
  }

  ImageAxis axis;
  WindowAxis window;
  int64_t outputs;  ///< Of one tile.
};

/// The axes of an image that a tile's y and x lie along. A form for one axis takes a vertical
/// window by turning the image.
struct Tiling {
  Tiling(const WinogradKernel& winograd, Window2d window)
      : y{kHeight, window.y, winograd.y.output_size()},
        x{kWidth, window.x, winograd.x.output_size()} {
    if (winograd.is_one_axis() && window.x.size == 1) {
      std::swap(y.axis, x.axis);
      std::swap(y.window, x.window);
    }
  }

  /// Whether a tile's outputs are neighbours in the image's rows.
  bool is_plain() const {
    return x.axis == kWidth && x.window.dilation == 1 && y.window.dilation == 1;
  }

  TiledAxis y;
  TiledAxis x;
};

}  // namespace hexrun::cpu
