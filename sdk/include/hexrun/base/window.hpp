// The geometry of the `base` convolutions and poolings, for their definitions and for backends.
#pragma once

#include "hexrun/sdk/graph.hpp"

namespace hexrun::base {

/// Rounds up. The divisor is positive.
constexpr int64_t divide_up(int64_t dividend, int64_t divisor) {
  return dividend > 0 ? (dividend + divisor - 1) / divisor : dividend / divisor;
}

/// A half-open range of indices, which is empty if `end <= begin`.
struct Range {
  int64_t begin = 0;
  int64_t end = 0;

  int64_t size() const { return std::max<int64_t>(end - begin, 0); }
};

/// A window that slides along one spatial axis.
struct WindowAxis {
  int64_t size = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t before = 0;  ///< Padding.
  int64_t after = 0;

  int64_t span() const { return (size - 1) * dilation + 1; }

  bool is_pointwise() const { return size == 1 && stride == 1 && before == 0 && after == 0; }

  /// The index that a tap reads, at a position of the window.
  int64_t index(int64_t position, int64_t tap) const {
    return position * stride + tap * dilation - before;
  }

  /// The taps that fall within `cells`, at a position of the window.
  Range taps_within(int64_t position, Range cells) const {
    const int64_t first = index(position, 0);
    return {std::max<int64_t>(divide_up(cells.begin - first, dilation), 0),
            std::min(divide_up(cells.end - first, dilation), size)};
  }

  /// The positions, of `count`, at which no tap falls outside an axis of `extent`.
  Range inner_positions(int64_t extent, int64_t count) const {
    const int64_t begin = std::clamp<int64_t>(divide_up(before, stride), 0, count);
    return {begin, std::clamp(divide_up(extent + before - span() + 1, stride), begin, count)};
  }

  /// How many positions it takes over `extent`. In `ceil_mode` the last may hang over the end, as
  /// long as it starts before the padding does.
  int64_t positions(int64_t extent, bool ceil_mode = false) const {
    if (!is_known(extent) || !is_known(size) || !is_known(before) || !is_known(after)) {
      return HXR_UNKNOWN;
    }
    const int64_t room = extent + before + after - span();
    require(room >= 0 || (ceil_mode && room > -stride), "the window spans ", span(),
            ", but the padded input only ", extent + before + after);
    const int64_t count = (ceil_mode ? divide_up(room, stride) : room / stride) + 1;
    return ceil_mode && index(count - 1, 0) >= extent ? count - 1 : count;
  }

  /// The extent that a transposed convolution makes of `extent`. Its padding crops the result.
  int64_t transposed_extent(int64_t extent) const {
    if (!is_known(extent) || !is_known(size) || !is_known(before) || !is_known(after)) {
      return HXR_UNKNOWN;
    }
    require(extent <= kMaxElements / stride, "the output is too large: an extent of ", extent,
            " at a stride of ", stride, " exceeds ", kMaxElements);
    const int64_t result = (extent - 1) * stride + span() - before - after;
    require(result >= 0, "the pads ", before, " and ", after,
            " crop more than the whole output of ", result + before + after);
    return result;
  }
};

using Window = std::vector<WindowAxis>;

/// Reads and checks the attributes `strides` and `dilations`. `pads` lists all the leading pads and
/// then all the trailing ones, or is empty for none. Sizes and pads may be HXR_UNKNOWN.
inline Window window_of(sdk::Node node, Dims sizes, Dims pads = {}) {
  constexpr int64_t kLimit = int64_t{1} << 28;
  const size_t rank = sizes.size();
  const auto check = [&](std::string_view name, Dims list, size_t length, int64_t least) {
    require(list.size() == length, "the ", name, " are ", list, ", but the input has ", rank,
            " spatial axes, which need ", length, " values");
    for (const int64_t entry : list) {
      const bool open = !is_known(entry) && (name == "pads" || name == "window sizes");
      require(open || (entry >= least && entry <= kLimit), "the ", name, " ", list,
              " are out of range: each must be from ", least, " to ", kLimit);
    }
  };
  check("window sizes", sizes, rank, 1);
  check("strides", node.ints("strides"), rank, 1);
  check("dilations", node.ints("dilations"), rank, 1);
  check("pads", pads, pads.empty() ? 0 : 2 * rank, node.is("conv_transpose") ? -kLimit : 0);

  Window window;
  for (size_t axis = 0; axis < rank; ++axis) {
    window.push_back({sizes[axis], node.ints("strides")[axis], node.ints("dilations")[axis],
                      pads.empty() ? 0 : pads[axis], pads.empty() ? 0 : pads[rank + axis]});
  }
  return window;
}

}  // namespace hexrun::base
