// The shapes that the compiler works with: the blocked layout of a tensor, and the sweep of a
// window over it.
#pragma once

#include <array>

#include "hexrun/base/window.hpp"
#include "interface.hpp"

namespace hexrun::fpga {

using base::divide_up;
using base::Range;
using base::WindowAxis;

/// Returns how many blocks of 16 hold that many channels.
constexpr int64_t blocks_in(int64_t channels) { return divide_up(channels, hxr::kLanes); }

constexpr bool is_same(Range a, Range b) { return a.begin == b.begin && a.end == b.end; }

/// A dense tensor seen as [outer, channels, inner], which the device holds channel-blocked, as
/// [channels / 16, outer x inner, 16]. A *line* is the 16 bytes of one block at one position, and a
/// *plane* is all the lines of one block.
struct BlockedLayout {
  /// The shape is [batch, channels, spatial axes...].
  static BlockedLayout of_images(Dims shape) {
    return {shape[0], shape[1], count_elements(shape.subspan(2))};
  }

  /// The shape is [..., columns], and each column of the matrix counts as a channel.
  static BlockedLayout of_rows(Dims shape) {
    return {count_elements(shape.first(shape.size() - 1)), shape.back(), 1};
  }

  int64_t positions() const { return outer * inner; }
  int64_t lines() const { return blocks_in(channels) * positions(); }
  bool operator==(const BlockedLayout&) const = default;

  int64_t outer;
  int64_t channels;
  int64_t inner;
};

/// The positions of a plane, arranged as the images that a window slides over.
struct Grid {
  static Grid of_images(Dims shape) {
    return {shape[0], shape.size() == 4 ? shape[2] : 1, shape.back()};
  }

  int64_t positions() const { return images * height * width; }

  int64_t images;
  int64_t height;
  int64_t width;
};

struct Window2d {
  int64_t taps() const { return y.size * x.size; }

  /// Returns the lines of the activation buffer that one output pixel needs of one input block.
  /// The rows between a dilated window's taps are not loaded, but the columns are.
  int64_t min_lines() const { return y.size * x.span(); }

  WindowAxis y;  ///< A window of one axis slides along x, and leaves y at its default.
  WindowAxis x;
};

/// What one block of 16 output channels reads.
struct OutputBlock {
  Range inputs;         ///< The input blocks, which are few in a grouped or depthwise convolution.
  int64_t weights = 0;  ///< The first line of the block's weights in the device's memory.

  /// The sum of each output channel's weights, for zero-point compensation.
  std::array<int32_t, hxr::kLanes> weight_sums{};
};

/// The outputs `first + i * spacing` along one axis, for i below `count`, and their window. The
/// spacing is above 1 only in a phase of a transposed convolution.
struct SweepAxis {
  WindowAxis window;
  int64_t count;
  int64_t first = 0;
  int64_t spacing = 1;
};

/// One sweep of a window over the input. A layer has one for each phase and each split of K.
struct Sweep {
  int64_t taps() const { return y.window.size * x.window.size; }

  SweepAxis y;
  SweepAxis x;
  int64_t k_split = 0;
  std::vector<OutputBlock> blocks;
};

}  // namespace hexrun::fpga
