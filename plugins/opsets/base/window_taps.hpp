// The sliding-window loop of the reference convolutions and poolings, for any number of spatial
// axes.
#pragma once

#include "families.hpp"
#include "hexrun/base/window.hpp"

namespace hexrun::base {

/// Enumerates, within one channel, every kernel tap of every output position, together with the
/// input element (the cell) that it reads.
class WindowTaps {
 public:
  WindowTaps(const Window& window, Dims positions, Dims cells);

  /// Calls `visit(tap, position, cell)`, with row-major offsets, for each tap that falls on a cell
  /// and not on padding. A position meets its taps in order. Throws if the run is cancelled.
  template <class Visit>
  void for_each(const Visit& visit) {
    walk(0, {}, visit);
  }

 private:
  struct Offsets {
    int64_t tap;
    int64_t position;
    int64_t cell;
  };

  struct Axis {
    WindowAxis window;
    int64_t positions;
    int64_t cells;
    Table<std::pair<int64_t, Range>> reaches;  ///< Each tap's positions, if it has any.
  };

  template <class Visit>
  void walk(size_t index, Offsets outer, const Visit& visit) {
    const Axis& axis = axes_[index];
    const int64_t stride = axis.window.stride;
    for (const auto& [tap, reach] : axis.reaches) {
      Offsets at{outer.tap * axis.window.size + tap, outer.position * axis.positions + reach.begin,
                 outer.cell * axis.cells + axis.window.index(reach.begin, tap)};
      pacer_.for_each_stretch(reach.size(), [&](int64_t first, int64_t last) {
        const int64_t end = at.position + last - first;
        for (; index + 1 < axes_.size() && at.position < end; ++at.position, at.cell += stride) {
          walk(index + 1, at, visit);
        }
        for (; at.position < end; ++at.position, at.cell += stride) {
          visit(at.tap, at.position, at.cell);
        }
      });
    }
  }

  std::vector<Axis> axes_;
  Pacer pacer_;
};

/// Returns the dimensions after the batch and the channels. Throws if there are none.
Dims spatial_axes(const TensorView& tensor);

/// Returns the window of a convolution or a pooling, with the pads that its operand holds.
Window padded_window(Node node, Dims sizes, Inputs inputs, const sdk::Operand& pads_operand);

/// Describes a window for the profile, as in "3x3p1s2". One number stands for all the axes where
/// they agree.
std::string window_remark(const Window& window);
std::string per_axis_remark(const Window& window, int64_t WindowAxis::*field);

}  // namespace hexrun::base
