// Views as convolutions and poolings see them. An image's axes are always [batch, channels, height,
// width], and its strides say that it lies in memory as NHWC.
#pragma once

#include "cpu/runtime/frame.hpp"
#include "cpu/runtime/parallel.hpp"

namespace hexrun::cpu {

using base::WindowAxis;

enum ImageAxis : uint8_t { kBatch, kChannel, kHeight, kWidth };
inline constexpr size_t kImageRank = 4;

/// A view with one spatial axis becomes an image of one row.
inline View as_image(View view) {
  if (view.shape.size() == 3) {
    view.shape.insert(kHeight, 1);
    view.strides.insert(kHeight, 0);
  }
  return view;
}

/// A sliding window over an image. The default is 1x1.
struct Window2d {
  Window2d() = default;
  Window2d(WindowAxis vertical, WindowAxis horizontal) : y(vertical), x(horizontal) {}
  Window2d(const base::Window& axes)
      : y(axes.size() > 1 ? axes[0] : WindowAxis()), x(axes.back()) {}

  int64_t taps() const { return y.size * x.size; }

  /// The input rows that these output rows read, padding included.
  Range input_rows(Range rows) const {
    return {y.index(rows.begin, 0), y.index(rows.end - 1, 0) + y.span()};
  }

  WindowAxis y;
  WindowAxis x;
};

struct Pixel {
  int64_t image;
  int64_t y;
  int64_t x;
};

/// The distance in elements from the view's first element to the pixel's first channel.
inline int64_t offset_of(const View& image, Pixel pixel) {
  return pixel.image * image.strides[kBatch] + pixel.y * image.strides[kHeight] +
         pixel.x * image.strides[kWidth];
}

}  // namespace hexrun::cpu
