#include "cpu/compute/tile_inputs.hpp"

namespace hexrun::cpu {
namespace {

/// Keeps the workers' pointers two cache lines apart, since lines are fetched in pairs.
constexpr int64_t kPointersBetweenWorkers = 16;

}  // namespace

TileInputs::TileInputs(View input, Dims output_shape, Window2d window, int64_t tile_rows)
    : input_(std::move(input)),
      height_(output_shape[kHeight]),
      width_(output_shape[kWidth]),
      window_(window),
      inner_rows_(window.y.inner_positions(input_.shape[kHeight], height_)),
      inner_columns_(window.x.inner_positions(input_.shape[kWidth], width_)),
      is_padded_(inner_rows_.size() < height_ || inner_columns_.size() < width_),
      pieces_across_(
          window.x.dilation * input_.strides[kWidth] == input_.shape[kChannel] ? 1 : window.x.size),
      no_offsets_(is_padded_ ? window.taps() : 0),
      zeros_(is_padded_ ? input_.shape[kChannel] : 0),
      pointers_per_worker_(tile_rows * (window.taps() + 1) + kPointersBetweenWorkers),
      pointers_(sdk::host->num_workers() * pointers_per_worker_) {
  for (int64_t y = 0; y < window.y.size; ++y) {
    for (int64_t x = 0; x < pieces_across_; ++x) {
      offsets_.push_back(offset_of(input_, {0, y * window.y.dilation, x * window.x.dilation}));
    }
  }
}

void TileInputs::locate(const float* images, Pixel first, size_t worker, GemmTile& tile) {
  const float** pointers = &pointers_[worker * pointers_per_worker_];
  const int64_t end = first.x + tile.extent.rows;
  Range taps_down{0, window_.y.size};
  // Within one row of the image, taps above or below it can be left out for the whole tile.
  if (end <= width_ && (first.y < inner_rows_.begin || first.y >= inner_rows_.end)) {
    taps_down = window_.y.taps_within(first.y, {0, input_.shape[kHeight]});
  }
  tile.inputs = pointers;
  tile.skipped_rows = taps_down.begin * window_.x.size * input_.shape[kChannel];
  if (taps_down.size() * window_.x.size == 0) {
    tile.taps = 0;
    tile.skipped_rows = 0;
  } else if (!is_padded_ || (first.x >= inner_columns_.begin && end <= inner_columns_.end)) {
    locate_inner(images, first, taps_down, pointers, tile);
  } else {
    locate_edge(images, first, taps_down, pointers, tile);
  }
}

void TileInputs::locate_inner(const float* images, Pixel first, Range taps_down,
                              const float** pointers, GemmTile& tile) const {
  const auto window_at = [&](Pixel pixel) {
    return images + offset_of(input_, {pixel.image, window_.y.index(pixel.y, taps_down.begin),
                                       window_.x.index(pixel.x, 0)});
  };
  const bool one_row = first.x + tile.extent.rows <= width_;
  const int64_t step = window_.x.stride * input_.strides[kWidth];
  pointers[0] = window_at(first);
  for (int64_t row = 1; row < tile.extent.rows; ++row) {
    pointers[row] = one_row ? pointers[row - 1] + step : window_at(advanced(first, row));
  }
  tile.inputs_per_tap = 0;
  tile.offsets = offsets_.data();
  tile.taps = taps_down.size() * pieces_across_;
  tile.depth = input_.shape[kChannel] * (pieces_across_ == 1 ? window_.x.size : 1);
}

void TileInputs::locate_edge(const float* images, Pixel first, Range taps_down,
                             const float** pointers, GemmTile& tile) const {
  const int64_t rows = tile.extent.rows;
  for (int64_t row = 0; row < rows; ++row) {
    const Pixel pixel = advanced(first, row);
    const float** next = pointers + row;
    for (int64_t down = taps_down.begin; down < taps_down.end; ++down) {
      const int64_t y = window_.y.index(pixel.y, down);
      for (int64_t across = 0; across < window_.x.size; ++across, next += rows) {
        const int64_t x = window_.x.index(pixel.x, across);
        const bool inside =
            y >= 0 && y < input_.shape[kHeight] && x >= 0 && x < input_.shape[kWidth];
        *next = inside ? images + offset_of(input_, {pixel.image, y, x}) : zeros_.data();
      }
    }
  }
  tile.inputs_per_tap = rows;
  tile.offsets = no_offsets_.data();
  tile.taps = taps_down.size() * window_.x.size;
  tile.depth = input_.shape[kChannel];
}

}  // namespace hexrun::cpu
