// The interpolation filter of a `resize` node along one axis, from which backends build their
// tables of indices and weights:
//
//   output[position] = Σ tap.weight × input[tap.index], over taps(position)
#pragma once

#include "hexrun/base/resampling.hpp"

namespace hexrun {

/// The taps of every output position of one resized axis.
class ResizedAxis {
 public:
  ResizedAxis(sdk::Node node, const base::ResizeAxis& axis)
      : resampling_(node), axis_(axis), most_taps_(count_taps(node, axis)) {}

  /// The size of the axis in the output.
  int64_t positions() const { return axis_.output; }
  /// An upper bound on the number of taps of any position.
  int64_t most_taps() const { return most_taps_; }
  std::vector<base::Resampling::Tap> taps(int64_t position) const {
    return resampling_.taps(axis_, position);
  }

  /// Whether every output is a copy of the input at the same position, so the axis can be skipped.
  bool is_identity() const {
    const bool is_plain = axis_.scale == 1 && axis_.start == 0 && axis_.end == 1;
    for (int64_t position = 0; axis_.input == axis_.output; ++position) {
      if (is_plain || position == axis_.output) {
        return true;
      }
      if (const auto own = taps(position); own.size() != 1 || own[0].index != position) {
        break;
      }
    }
    return false;
  }

 private:
  static int64_t count_taps(sdk::Node node, const base::ResizeAxis& axis) {
    if (node.string("mode") == "nearest" || axis.output == 0) {
      return 1;
    }
    const double stretch = node.flag("antialias") ? std::max(1 / axis.scale, 1.0) : 1;
    return static_cast<int64_t>(std::ceil((node.string("mode") == "cubic" ? 4 : 2) * stretch));
  }

  base::Resampling resampling_;
  base::ResizeAxis axis_;
  int64_t most_taps_;
};

}  // namespace hexrun
