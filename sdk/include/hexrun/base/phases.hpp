// A transposed convolution as one plain convolution for each phase of its output.
#pragma once

#include <numeric>

#include "hexrun/base/window.hpp"

namespace hexrun::base {

/// The taps of one phase along an axis, in the order in which it reads its input.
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
  // Output o takes tap t from input i where o + before = i * stride + t * dilation.
  PhaseAxis(const WindowAxis& axis, const Shape& taps, int64_t phase, int64_t extent)
      : first(((phase - axis.before) % axis.stride + axis.stride) % axis.stride),
        count(std::max<int64_t>(divide_up(extent - first, axis.stride), 0)) {
    window.size = std::ssize(taps);
    window.dilation = axis.dilation / std::gcd(axis.dilation, axis.stride);
    window.before =
        taps.empty() ? 0 : (taps[0] * axis.dilation - first - axis.before) / axis.stride;
  }

  int64_t first;  ///< Its first output.
  int64_t count;
  WindowAxis window;
};

}  // namespace hexrun::base
