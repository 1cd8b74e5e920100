// A layer at one set of shapes, as work for the engine.
#pragma once

#include "common/table.hpp"
#include "fpga/compiler/fusion.hpp"

namespace hexrun::fpga {

/// A dense tensor seen as [outer, channels, inner]. On the device it is a plane of lines for each
/// block of channels, with a line for each position: [blocks, outer x inner, 16].
struct Layout {
  static Layout of_images(Dims shape);
  static Layout of_rows(Dims shape);

  int64_t positions() const { return outer * inner; }
  int64_t lines() const { return blocks_in(channels) * positions(); }
  bool operator==(const Layout&) const = default;

  int64_t outer;
  int64_t channels;
  int64_t inner;
};

/// A plane's positions, as the windows see them.
struct Grid {
  static Grid of_images(Dims shape);

  int64_t positions() const { return images * height * width; }

  int64_t images;
  int64_t height;
  int64_t width;
};

/// Some evenly spaced outputs along an axis, and the window that makes them.
struct PassAxis {
  WindowAxis window;
  int64_t count;
  int64_t first = 0;
  int64_t spacing = 1;
};

/// One sweep of a window over the input.
struct Pass {
  int64_t taps() const { return y.window.size * x.window.size; }

  PassAxis y;
  PassAxis x;
  int64_t part = 0;
  std::vector<Block> blocks;
};

struct Task {
  /// `input` and `output` are the shapes of the layer's first node.
  Task(const Layer& source, Dims input, Dims output, Dims pads);

  /// The identity, for a layer with no window.
  Task(const Layer& source, Layout layout);

  /// What the input's bytes mean in one of its images, or rows.
  Quantization input_of(int64_t sample) const {
    return measured ? (*measured)[sample] : *input_quantization;
  }

  /// A pass's sum holds the input's zero this many times, padding included.
  int64_t zeros_in(const Pass& pass, int64_t channel) const;

  /// A channel's real result is its sum, less those zeros, times this, plus its bias.
  double scale_of(int64_t channel, int64_t sample = 0) const;
  double bias_of(int64_t channel) const;

  /// Whether the engine can do all of the layer, with these scales.
  bool can_requantize(const Requantization& wanted) const;

  /// Raw sums take four lines for each one of bytes, and each part has its own.
  int64_t lines_per_position() const { return requantization ? 1 : 4; }
  int64_t output_lines() const { return parts * output_layout.lines() * lines_per_position(); }

  const Layer* layer;
  const char* name = "copy";
  hxr::Mode mode = hxr::kModeMax;
  Layout input_layout;
  Layout output_layout;
  Grid input_grid;
  Grid output_grid;
  int64_t parts = 1;
  int64_t divisor = 1;
  std::vector<Pass> passes;

  // The planner sets the rest. Buffers are handles in its arena.
  std::shared_ptr<const Quantization> input_quantization;
  std::shared_ptr<const base::Table<Quantization>> measured;  ///< If so, it replaces that.
  std::optional<Requantization> requantization;
  size_t input_buffer = 0;
  size_t output_buffer = 0;
  std::optional<size_t> residual_buffer;
};

}  // namespace hexrun::fpga
