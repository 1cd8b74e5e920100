#include "cpu/compute/pieces.hpp"

#include <cstring>
#include <utility>

namespace hexrun::cpu {
namespace {

/// A tap of this many channels is long enough to be a piece, which spares the copies at the edges.
constexpr int64_t kLongTap = 32;

constexpr int64_t kFloatsPerPointer = sizeof(uintptr_t) / sizeof(float);

}  // namespace

Pieces::Pieces(const View& input, Dims output_shape, Window2d window)
    : input_(input),
      height_(output_shape[kHeight]),
      width_(output_shape[kWidth]),
      window_(window),
      inner_columns_(window.x.inner_positions(input.shape[kWidth], width_)) {
  const int64_t channels = input.shape[kChannel];
  const bool is_contiguous = window.x.dilation * input.strides[kWidth] == channels;
  const bool takes_rows = is_contiguous && (channels < kLongTap || inner_columns_.size() == width_);
  across_ = takes_rows ? std::min<int64_t>(window.x.size, 1) : window.x.size;
  depth_ = takes_rows ? window.x.size * channels : channels;
}

int64_t Pieces::scratch_floats(int64_t pixels) const {
  const bool copies = depth_ > input_.shape[kChannel] && inner_columns_.size() < width_;
  return depth_ + pixels * count() * (kFloatsPerPointer + (copies ? depth_ : 0));
}

void Pieces::locate_row(const float* row, int64_t piece, Range columns, const float** table,
                        const float* zeros, float*& copies) const {
  const WindowAxis axis = window_.x;
  const int64_t step = input_.strides[kWidth];
  const int64_t channels = input_.shape[kChannel];
  const auto at_edge = [&](int64_t x) -> const float* {
    const Range taps = axis.taps_within(x, {0, input_.shape[kWidth]});
    if (depth_ == channels) {
      return piece >= taps.begin && piece < taps.end ? row + axis.index(x, piece) * step : zeros;
    }
    std::copy_n(zeros, depth_, copies);
    if (taps.size() > 0) {
      std::copy_n(row + axis.index(x, taps.begin) * step, taps.size() * channels,
                  copies + taps.begin * channels);
    }
    return std::exchange(copies, copies + depth_);
  };
  int64_t x = columns.begin;
  for (; x < std::min(inner_columns_.begin, columns.end); ++x) {
    *table++ = at_edge(x);
  }
  const float* next = row + axis.index(x, piece) * step;
  for (const int64_t end = std::min(inner_columns_.end, columns.end); x < end; ++x) {
    *table++ = std::exchange(next, next + axis.stride * step);
  }
  for (; x < columns.end; ++x) {
    *table++ = at_edge(x);
  }
}

void Pieces::locate(const float* images, Pixel first, float* scratch, GemmBlock& block) const {
  const int64_t pixels = block.extent.rows;
  auto** table = reinterpret_cast<const float**>(scratch);
  float* zeros = scratch + count() * pixels * kFloatsPerPointer;
  float* copies = zeros + depth_;
  std::memset(zeros, block.terms.input_zero, depth_ * sizeof(float));
  block.pieces = table;
  block.taps = count();
  block.depth = depth_;
  for (int64_t done = 0; done < pixels;) {
    const Range columns{first.x, std::min(first.x + pixels - done, width_)};
    const float** next = table + done;
    for (int64_t down = 0; down < window_.y.size; ++down) {
      const int64_t y = window_.y.index(first.y, down);
      for (int64_t piece = 0; piece < across_; ++piece, next += pixels) {
        if (y >= 0 && y < input_.shape[kHeight]) {
          locate_row(images + offset_of(input_, {first.image, y, 0}), piece, columns, next, zeros,
                     copies);
        } else {
          std::fill_n(next, columns.size(), zeros);
        }
      }
    }
    done += columns.size();
    first =
        first.y + 1 < height_ ? Pixel{first.image, first.y + 1, 0} : Pixel{first.image + 1, 0, 0};
  }
}

}  // namespace hexrun::cpu
