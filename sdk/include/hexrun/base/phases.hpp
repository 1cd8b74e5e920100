// A transposed convolution as a sub-pixel convolution: one plain convolution of stride 1 for each
// phase of its output.
//
// Output o takes tap t from input i where o + pad_begin = i * stride + t * dilation. So the taps
// that reach o are those with t * dilation = o + pad_begin (mod stride), and that residue is o's
// *phase*. Computing each phase apart multiplies none of the zeros that upsampling would insert.
// See Shi et al., "Is the deconvolution layer the same as a convolutional layer?", 2016.
#pragma once

#include <numeric>

#include "hexrun/base/window.hpp"

namespace hexrun::base {

/// Returns the taps of one phase along an axis, in the order in which it reads its input.
inline Shape taps_of_phase(const WindowAxis& axis, int64_t phase) {
  Shape taps;
  for (int64_t tap = axis.size; tap-- > 0;) {
    if (tap * axis.dilation % axis.stride == phase) {
      taps.push_back(tap);
    }
  }
  return taps;
}

/// One axis of a phase, as a plain convolution.
struct PhaseAxis {
  /// `extent` is that of the whole output.
  PhaseAxis(const WindowAxis& axis, const Shape& taps, int64_t phase, int64_t extent)
      : first(((phase - axis.before) % axis.stride + axis.stride) % axis.stride),
        count(std::max<int64_t>(divide_up(extent - first, axis.stride), 0)) {
    window.size = std::ssize(taps);
    window.dilation = axis.dilation / std::gcd(axis.dilation, axis.stride);
    window.before =
        taps.empty() ? 0 : (taps[0] * axis.dilation - first - axis.before) / axis.stride;
  }

  int64_t first;  ///< The phase's outputs are first + i * stride, for i below `count`.
  int64_t count;
  WindowAxis window;
};

}  // namespace hexrun::base
