// What convolutions and poolings share: where each tap of a window reads, at any number of axes.
#pragma once

#include "families.hpp"
#include "hexrun/base/window.hpp"

namespace hexrun::base {

/// Offsets within one channel: of a position of the window, and of the cell that a tap reads there.
struct Link {
  int64_t position;
  int64_t cell;
};

/// For each tap, in row-major order, the positions at which it falls on a cell and not on padding.
std::vector<std::vector<Link>> link_taps(const Window& window, Dims positions, Dims cells);

/// The axes after the batch and the channels. Throws if there are none.
Dims spatial_axes(const TensorView& tensor);

/// The window of a node whose input `index` holds its pads.
Window padded_window(Node node, Dims sizes, Inputs inputs, size_t index);

/// Such as "3x3p1s2": one number where all the axes agree.
std::string window_remark(const Window& window);
std::string per_axis_remark(const Window& window, int64_t WindowAxis::*field);

}  // namespace hexrun::base
