#include "fpga/compiler/tiling.hpp"

#include <numeric>
#include <utility>

#include "fpga/driver/encoding.hpp"

namespace hexrun::fpga {
namespace {

constexpr double kCyclesPerLine = kLineBytes / 6.0;  // At the bandwidth of a small board.
constexpr double kCyclesPerCommand = 60;

/// Keeps each command well within the driver's patience.
constexpr int64_t kMostSteps = 1 << 20;

/// The greatest count, up to `most`, that fits. That is 0 if none does.
template <class Fits>
int64_t most_that_fit(int64_t most, const Fits& fits) {
  int64_t least = 0;
  while (least < most) {
    const int64_t middle = std::midpoint(most, least);
    if (fits(middle)) {
      least = middle;
    } else {
      most = middle - 1;
    }
  }
  return least;
}

/// The least size that takes no more tiles.
int64_t balanced(int64_t count, int64_t size) { return divide_up(count, divide_up(count, size)); }

class Tiler {
 public:
  Tiler(const Task& task, const Pass& pass) : task_(task), pass_(pass) {
    Range previous;
    for (const Block& block : pass.blocks) {
      const int64_t steps = pass.taps() * block.inputs.size();
      depth_ = std::max(depth_, block.inputs.size());
      cycles_per_pixel_ += std::max(steps, 4 * task.lines_per_position());
      words_ += 1 + (task.mode == hxr::kModeProduct ? steps : 0);
      loaded_planes_ +=
          is_same(std::exchange(previous, block.inputs), block.inputs) ? 0 : block.inputs.size();
    }
  }

  bool fits(TileSize tile, int64_t capacity) const {
    const int64_t pixels = tile.rows * tile.columns;
    const int64_t most_pixels =
        task_.residual_buffer ? hxr::kResidualLines / 2 : hxr::kActivationLines;
    return pixels <= most_pixels && pixels * pass_.taps() * depth_ <= kMostSteps &&
           down(tile).length <= hxr::kActivationLines &&
           across(tile).length <= hxr::kActivationLines && plane_lines(tile) * depth_ <= capacity;
  }

  /// Loads hide behind compute, but for the first, unless a tile takes over half of its buffer.
  double cycles(TileSize tile) const {
    const double tiles =
        divide_up(pass_.y.count, tile.rows) * divide_up(pass_.x.count, tile.columns);
    const double pixels = pass_.y.count * pass_.x.count;
    const double blocks = pass_.blocks.size();
    const double input = tiles * plane_lines(tile) * loaded_planes_;
    const double weights = words_ * kWordLines * (words_ <= hxr::kWeightWords ? 1 : tiles);
    const double output =
        pixels * blocks * (task_.lines_per_position() + (task_.residual_buffer ? 1 : 0));
    const double moving = (input + weights + output) * kCyclesPerLine;
    const double computing = pixels * cycles_per_pixel_ + tiles * blocks * kCyclesPerCommand;
    const double exposed =
        fits(tile, hxr::kActivationLines / 2) ? plane_lines(tile) * depth_ : input;
    return std::max(computing, moving) + exposed * kCyclesPerLine + 0.2 * moving;
  }

 private:
  Cut down(TileSize tile) const { return {pass_.y.window, 0, {0, tile.rows}, true}; }
  Cut across(TileSize tile) const { return {pass_.x.window, 0, {0, tile.columns}, false}; }

  /// At most, wherever the tile lies.
  int64_t plane_lines(TileSize tile) const {
    const Cut rows = down(tile);
    return std::min(rows.length, divide_up(task_.input_grid.height, rows.spacing)) *
           std::min(across(tile).length, task_.input_grid.width);
  }

  const Task& task_;
  const Pass& pass_;
  int64_t depth_ = 0;
  int64_t cycles_per_pixel_ = 0;
  int64_t words_ = 0;
  int64_t loaded_planes_ = 0;
};

}  // namespace

Cut::Cut(const WindowAxis& window, int64_t extent, Range outputs, bool may_skip)
    : stride(outputs.size() > 1 ? window.stride : 0),
      dilation(window.size > 1 ? window.dilation : 0) {
  spacing = may_skip ? std::max<int64_t>(std::gcd(stride, dilation), 1) : 1;
  stride /= spacing;
  dilation /= spacing;
  length = (outputs.size() - 1) * stride + (window.size - 1) * dilation + 1;
  const int64_t origin = window.index(outputs.begin, 0);
  before = std::clamp<int64_t>(divide_up(-origin, spacing), 0, length);
  first = origin + before * spacing;
  count = std::clamp(divide_up(extent - origin, spacing), before, length) - before;
}

TileSize choose_tile(const Task& task, const Pass& pass) {
  const Tiler tiler(task, pass);
  TileSize best{1, 1};
  for (const int64_t capacity : {hxr::kActivationLines / 2, hxr::kActivationLines}) {
    const int64_t widest = most_that_fit(pass.x.count, [&](int64_t width) {
      return tiler.fits({1, width}, capacity);
    });
    for (int64_t width = widest; width > 0; width /= 2) {
      const int64_t columns = balanced(pass.x.count, width);
      const int64_t tallest = most_that_fit(pass.y.count, [&](int64_t rows) {
        return tiler.fits({rows, columns}, capacity);
      });
      const TileSize tile{balanced(pass.y.count, tallest), columns};
      best = tiler.cycles(tile) < tiler.cycles(best) ? tile : best;
    }
  }
  return best;
}

}  // namespace hexrun::fpga
