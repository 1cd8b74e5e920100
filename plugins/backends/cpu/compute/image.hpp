// Views as the sliding-window code sees them: [batch, channels, height, width].
#pragma once

#include "cpu/plan/plan.hpp"

namespace hexrun::cpu {

using base::WindowAxis;

enum ImageAxis : uint8_t { kBatch, kChannel, kHeight, kWidth };
inline constexpr size_t kImageRank = 4;

/// A view of one spatial axis becomes an image of one row.
inline View as_image(View view) {
  if (view.shape.size() == 3) {
    view.shape.insert(kHeight, 1);
    view.strides.insert(kHeight, 0);
  }
  return view;
}

struct Window2d {
  Window2d() = default;
  Window2d(WindowAxis down, WindowAxis across) : y(down), x(across) {}
  Window2d(const base::Window& axes)
      : y(axes.size() > 1 ? axes[0] : WindowAxis()), x(axes.back()) {}

  int64_t taps() const { return y.size * x.size; }

  Range rows_read(Range rows) const {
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

inline int64_t offset_of(const View& image, Pixel pixel) {
  return pixel.image * image.strides[kBatch] + pixel.y * image.strides[kHeight] +
         pixel.x * image.strides[kWidth];
}

inline void require_image(sdk::Node node) {
  supported_if(node.input(0).rank() <= 4, "it slides windows over one or two axes, not ",
               node.input(0).rank() - 2);
}

}  // namespace hexrun::cpu
