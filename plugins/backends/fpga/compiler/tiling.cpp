#include "fpga/compiler/tiling.hpp"

#include <numeric>
#include <utility>

#include "fpga/driver/encoding.hpp"

namespace hexrun::fpga {
namespace {

/// The model takes a small board's bandwidth, which is 6 bytes a cycle.
constexpr double kCyclesPerLine = kLineBytes / 6.0;
constexpr double kCyclesPerCommand = 60;

/// The output stage needs this long for each line that it writes.
constexpr int64_t kCyclesPerOutputLine = 4;

/// The share of memory traffic that is charged even when it overlaps compute, so that of two tiles
/// that are both compute-bound the one with less traffic wins.
constexpr double kTrafficPenalty = 0.2;

/// Returns the greatest count, up to `most`, for which `fits` holds, or 0 if there is none.
template <class Fits>
int64_t largest_that_fits(int64_t most, const Fits& fits) {
  int64_t least = 0;
  while (least < most) {
    const int64_t middle = std::midpoint(most, least);  // This rounds toward `most`.
    if (fits(middle)) {
      least = middle;
    } else {
      most = middle - 1;
    }
  }
  return least;
}

/// Returns the least tile size that covers `count` outputs with as few tiles as `size` does.
int64_t balanced(int64_t count, int64_t size) { return divide_up(count, divide_up(count, size)); }

/// Says whether a tile fits, and estimates the cycles of the whole sweep.
class TileCostModel {
 public:
  TileCostModel(const Sweep& sweep, const TilingContext& context)
      : sweep_(sweep), context_(context) {
    Range previous;
    for (const OutputBlock& block : sweep.blocks) {
      const int64_t steps = sweep.taps() * block.inputs.size();
      max_input_blocks_ = std::max(max_input_blocks_, block.inputs.size());
      cycles_per_pixel_ +=
          std::max(steps, kCyclesPerOutputLine * context.output_lines_per_position);
      weight_words_ += 1 + (context.has_weights ? steps : 0);  // One word holds the constants.
      const bool reuses_input = is_same(std::exchange(previous, block.inputs), block.inputs);
      loaded_planes_ += reuses_input ? 0 : block.inputs.size();
    }
  }

  /// `capacity` is how many lines of the activation buffer the tile's input may take.
  bool fits(TileSize tile, int64_t capacity) const {
    const int64_t pixels = tile.rows * tile.columns;
    const int64_t max_pixels =
        context_.has_residual ? hxr::kResidualLines / 2 : hxr::kActivationLines;
    const bool fits_command = pixels <= max_pixels &&
                              pixels * sweep_.taps() * max_input_blocks_ <= kMaxStepsPerCommand &&
                              along_y(tile).length <= hxr::kActivationLines &&
                              along_x(tile).length <= hxr::kActivationLines;
    return fits_command && plane_lines(tile) * max_input_blocks_ <= capacity;
  }

  /// cycles = max(compute, traffic) + the input loads that compute cannot hide. With double
  /// buffering only the first tile's load is exposed, and without it all of them are.
  double cycles(TileSize tile) const {
    const double tiles =
        divide_up(sweep_.y.count, tile.rows) * divide_up(sweep_.x.count, tile.columns);
    const double pixels = sweep_.y.count * sweep_.x.count;
    const double blocks = sweep_.blocks.size();

    // These three count lines. Weights that do not all fit on chip are loaded for every tile.
    const double input = tiles * plane_lines(tile) * loaded_planes_;
    const double weights =
        weight_words_ * kWordLines * (weight_words_ <= hxr::kWeightWords ? 1 : tiles);
    const double output =
        pixels * blocks * (context_.output_lines_per_position + (context_.has_residual ? 1 : 0));

    const double traffic = (input + weights + output) * kCyclesPerLine;
    const double compute = pixels * cycles_per_pixel_ + tiles * blocks * kCyclesPerCommand;
    const bool is_double_buffered = fits(tile, hxr::kActivationLines / 2);
    const double exposed = is_double_buffered ? plane_lines(tile) * max_input_blocks_ : input;
    return std::max(compute, traffic) + exposed * kCyclesPerLine + kTrafficPenalty * traffic;
  }

 private:
  TileWithHalo along_y(TileSize tile) const { return {sweep_.y.window, 0, {0, tile.rows}, true}; }

  TileWithHalo along_x(TileSize tile) const {
    return {sweep_.x.window, 0, {0, tile.columns}, false};
  }

  /// Returns the most lines that a tile reads of one plane, wherever the tile lies.
  int64_t plane_lines(TileSize tile) const {
    const TileWithHalo rows = along_y(tile);
    return std::min(rows.length, divide_up(context_.input.height, rows.spacing)) *
           std::min(along_x(tile).length, context_.input.width);
  }

  const Sweep& sweep_;
  const TilingContext& context_;
  int64_t max_input_blocks_ = 0;  ///< The most that any one output block reads.
  int64_t cycles_per_pixel_ = 0;  ///< This and the next two are totals over the output blocks.
  int64_t weight_words_ = 0;
  int64_t loaded_planes_ = 0;
};

}  // namespace

// Every index that is read is origin + i * stride + tap * dilation, so all of them lie a multiple
// of gcd(stride, dilation) from the origin.
TileWithHalo::TileWithHalo(const WindowAxis& window, int64_t input_size, Range outputs,
                           bool may_skip)
    : stride(outputs.size() > 1 ? window.stride : 0),
      dilation(window.size > 1 ? window.dilation : 0) {
  spacing = may_skip ? std::max<int64_t>(std::gcd(stride, dilation), 1) : 1;
  stride /= spacing;
  dilation /= spacing;
  length = (outputs.size() - 1) * stride + (window.size - 1) * dilation + 1;
  const int64_t origin = window.index(outputs.begin, 0);
  pad_begin = std::clamp<int64_t>(divide_up(-origin, spacing), 0, length);
  first = origin + pad_begin * spacing;
  count = std::clamp(divide_up(input_size - origin, spacing), pad_begin, length) - pad_begin;
}

// The candidates are, with and without double buffering, the widest tile that fits, half of that
// width, a quarter and so on, each with as many rows as fit.
TileSize choose_tile(const Sweep& sweep, const TilingContext& context) {
  const TileCostModel model(sweep, context);
  TileSize best{1, 1};
  for (const int64_t capacity : {hxr::kActivationLines / 2, hxr::kActivationLines}) {
    const int64_t widest = largest_that_fits(sweep.x.count, [&](int64_t width) {
      return model.fits({1, width}, capacity);
    });
    for (int64_t width = widest; width > 0; width /= 2) {
      const int64_t columns = balanced(sweep.x.count, width);
      const int64_t tallest = largest_that_fits(sweep.y.count, [&](int64_t rows) {
        return model.fits({rows, columns}, capacity);
      });
      const TileSize tile{balanced(sweep.y.count, tallest), columns};
      best = model.cycles(tile) < model.cycles(best) ? tile : best;
    }
  }
  return best;
}

}  // namespace hexrun::fpga
