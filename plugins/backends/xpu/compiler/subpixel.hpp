// A transposed convolution as a sub-pixel convolution. With a stride of s, the outputs whose index
// is the same modulo s are a *phase*, and all of them use the same taps. So each phase is a plain
// convolution of stride 1, and the results are then interleaved:
//
//   y[first(phase) + i * s] = conv(x, the phase's taps)[i]
//
// See Shi et al., "Is the deconvolution layer the same as a convolutional layer?", 2016.
#pragma once

#include "hexrun/base/phases.hpp"
#include "xpu/engine.hpp"

namespace hexrun::xpu {

struct Phase {
  /// The part of the convolution's result that is kept along one axis, and where it goes.
  struct Part {
    int64_t skipped;  ///< Skipping results stands in for negative padding, which the device lacks.
    int64_t count;
    int64_t first;
  };

  int64_t index;  ///< The place among all the phases, in row-major order.
  ImageWindow window;
  Part rows;
  Part columns;
};

class SubpixelInterleave {
 public:
  SubpixelInterleave(const ImageWindow& transposed, const Shape& result);

  /// Copies the phases' results to the host, and the whole back.
  void run(Engine& engine, std::span<const float* const> parts, float* whole) const;

  std::vector<Phase> phases;  ///< The phases with no outputs are left out.

 private:
  ImageWindow transposed_;
  int64_t planes_;
  int64_t height_;
  int64_t width_;
};

}  // namespace hexrun::xpu
