// Tells the micro-kernel where the windows of a tile's pixels are.
//
// Away from the edges, a pointer for each pixel and a fixed table of offsets say it all. At the
// edges, each tap of each pixel gets a pointer of its own, to zeros where it falls on padding.
#pragma once

#include "cpu/compute/image.hpp"
#include "cpu/kernels.hpp"

namespace hexrun::cpu {

class TileInputs {
 public:
  TileInputs(View input, Dims output_shape, Window2d window, int64_t tile_rows);

  /// Fills in the tile's inputs, for its `extent.rows` pixels from `first`. They stay valid until
  /// this worker's next call.
  void locate(const float* images, Pixel first, size_t worker, GemmTile& tile);

  /// The pixel that is `count` further on, in row-major order.
  Pixel advanced(Pixel pixel, int64_t count) const {
    for (pixel.x += count; pixel.x >= width_; pixel.x -= width_) {
      pixel.y = pixel.y + 1 < height_ ? pixel.y + 1 : 0;
      pixel.image += pixel.y == 0 ? 1 : 0;
    }
    return pixel;
  }

 private:
  void locate_inner(const float* images, Pixel first, Range taps_down, const float** pointers,
                    GemmTile& tile) const;
  void locate_edge(const float* images, Pixel first, Range taps_down, const float** pointers,
                   GemmTile& tile) const;

  View input_;
  int64_t height_;
  int64_t width_;
  Window2d window_;
  Range inner_rows_;
  Range inner_columns_;
  bool is_padded_;
  int64_t pieces_across_;  ///< 1 where a row of the window is contiguous, and otherwise its taps.
  Shape offsets_;
  Shape no_offsets_;
  std::vector<float> zeros_;
  int64_t pointers_per_worker_;
  std::vector<const float*> pointers_;
};

}  // namespace hexrun::cpu
