// The indirection buffer, which lets a GEMM compute a convolution with no im2col: Dukhan, "The
// Indirect Convolution Algorithm" (2019).
//
// Row r of A is the window of output pixel r. im2col would copy each window into a matrix. Here the
// micro-kernel gets pointers to the window's segments instead, and reads them in the image:
//
//   C[r, :] = sum over segments t of indirection[t][r][0 .. k] x B[t k .. (t + 1) k, :]
//
// A segment is one tap's channels. Where the channels are few and a row of the window is
// contiguous, it is that whole row. A segment on padding points to zeros, and one that is partly on
// padding points to a short copy. The buffer is built for each call, in the thread's scratch
// memory.
#pragma once

#include "cpu/gemm/kernels.hpp"
#include "cpu/runtime/image.hpp"

namespace hexrun::cpu {

class IndirectionBuilder {
 public:
  /// `input` has contiguous channels, of type `dtype`. With `may_join_taps`, a row of taps may be
  /// one segment.
  IndirectionBuilder(const View& input, hxr_dtype dtype, Dims output_shape, Window2d window,
                     bool may_join_taps = true);

  /// The scratch memory that `build` needs for so many pixels.
  int64_t scratch_bytes(int64_t pixels) const;

  /// Sets `indirection`, `taps` and `k`, for the `args.m` pixels from `first` in row-major order.
  /// Padding takes the value of the output stage's zero point.
  void build(ConstPointer images, Pixel first, std::byte* scratch, GemmArgs& args) const;

 private:
  /// The scratch memory that follows the pointers.
  struct Padding {
    const std::byte* zeros;
    std::byte* next_copy;
  };

  int64_t segments() const { return window_.y.size * segments_per_row_; }
  int64_t segment_bytes() const { return segment_k_ * element_bytes_; }
  bool has_row_segments() const { return segment_k_ != input_.shape[kChannel]; }

  /// Writes the pointers to one segment for the output pixels `columns`, given its input row.
  void point_into_row(const std::byte* row, int64_t segment, Range columns, const void** pointers,
                      Padding& padding) const;
  const void* edge_segment(const std::byte* row, int64_t segment, int64_t x,
                           Padding& padding) const;

  View input_;
  int64_t element_bytes_;
  int64_t output_height_;
  int64_t output_width_;
  Window2d window_;
  Range inner_columns_;  ///< The output columns whose windows touch no padding.
  int64_t segments_per_row_;
  int64_t segment_k_;
};

}  // namespace hexrun::cpu
