// Tells the micro-kernel where the windows of some pixels are, as a table of pointers to pieces.
//
// A piece is a whole row of the window if that is contiguous, and otherwise one tap. Pieces are
// read in place. One on padding points to zeros, and one that is partly on padding to a short copy.
#pragma once

#include "cpu/compute/image.hpp"
#include "cpu/kernels.hpp"

namespace hexrun::cpu {

class Pieces {
 public:
  Pieces(const View& input, Dims output_shape, Window2d window);

  /// The scratch memory that `locate` needs for so many pixels.
  int64_t scratch_floats(int64_t pixels) const;

  /// Fills in the block's inputs, for its `extent.rows` pixels from `first` in row-major order.
  /// Padding is the zero point of the block's terms.
  void locate(const float* images, Pixel first, float* scratch, GemmBlock& block) const;

 private:
  int64_t count() const { return window_.y.size * across_; }

  /// For the pixels `columns` of a row, whose piece `piece` lies in the input's `row`.
  void locate_row(const float* row, int64_t piece, Range columns, const float** table,
                  const float* zeros, float*& copies) const;

  View input_;
  int64_t height_;
  int64_t width_;
  Window2d window_;
  Range inner_columns_;
  int64_t across_;  ///< Pieces in a row of the window.
  int64_t depth_;
};

}  // namespace hexrun::cpu
