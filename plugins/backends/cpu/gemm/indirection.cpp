#include "cpu/gemm/indirection.hpp"

#include <cstring>
#include <utility>

namespace hexrun::cpu {
namespace {

/// A tap of this many bytes is long enough to be a segment, which spares the copies at the edges.
constexpr int64_t kLongTapBytes = 128;

constexpr int64_t kPointerBytes = sizeof(const void*);

}  // namespace

IndirectionBuilder::IndirectionBuilder(const View& input, hxr_dtype dtype, Dims output_shape,
                                       Window2d window, bool may_join_taps)
    : input_(input),
      element_bytes_(element_bytes(dtype)),
      output_height_(output_shape[kHeight]),
      output_width_(output_shape[kWidth]),
      window_(window),
      inner_columns_(window.x.inner_positions(input.shape[kWidth], output_width_)) {
  const int64_t channels = input.shape[kChannel];
  const bool is_row_contiguous = window.x.dilation * input.strides[kWidth] == channels;
  const bool has_edges = inner_columns_.size() < output_width_;
  const bool takes_rows = may_join_taps && is_row_contiguous &&
                          (channels * element_bytes_ < kLongTapBytes || !has_edges);
  segments_per_row_ = takes_rows ? std::min<int64_t>(window.x.size, 1) : window.x.size;
  segment_k_ = takes_rows ? window.x.size * channels : channels;
}

int64_t IndirectionBuilder::scratch_bytes(int64_t pixels) const {
  const bool copies = has_row_segments() && inner_columns_.size() < output_width_;
  return segment_bytes() + pixels * segments() * (kPointerBytes + (copies ? segment_bytes() : 0));
}

inline const void* IndirectionBuilder::edge_segment(const std::byte* row, int64_t segment,
                                                    int64_t x, Padding& padding) const {
  const WindowAxis& axis = window_.x;
  const int64_t pixel_bytes = input_.strides[kWidth] * element_bytes_;
  const Range inside = axis.taps_within(x, {0, input_.shape[kWidth]});
  if (!has_row_segments()) {
    const bool is_inside = segment >= inside.begin && segment < inside.end;
    return is_inside ? row + axis.index(x, segment) * pixel_bytes : padding.zeros;
  }
  const int64_t tap_bytes = input_.shape[kChannel] * element_bytes_;
  std::byte* copy = std::exchange(padding.next_copy, padding.next_copy + segment_bytes());
  std::memcpy(copy, padding.zeros, segment_bytes());
  if (inside.size() > 0) {
    std::memcpy(copy + inside.begin * tap_bytes, row + axis.index(x, inside.begin) * pixel_bytes,
                inside.size() * tap_bytes);
  }
  return copy;
}

void IndirectionBuilder::point_into_row(const std::byte* row, int64_t segment, Range columns,
                                        const void** pointers, Padding& padding) const {
  const int64_t pixel_bytes = input_.strides[kWidth] * element_bytes_;
  const int64_t stride_bytes = window_.x.stride * pixel_bytes;
  int64_t x = columns.begin;
  for (; x < std::min(inner_columns_.begin, columns.end); ++x) {
    *pointers++ = edge_segment(row, segment, x, padding);
  }
  const std::byte* next = row + window_.x.index(x, segment) * pixel_bytes;
  for (const int64_t end = std::min(inner_columns_.end, columns.end); x < end; ++x) {
    *pointers++ = std::exchange(next, next + stride_bytes);
  }
  for (; x < columns.end; ++x) {
    *pointers++ = edge_segment(row, segment, x, padding);
  }
}

void IndirectionBuilder::build(ConstPointer images, Pixel first, std::byte* scratch,
                               GemmArgs& args) const {
  const int64_t pixels = args.m;
  auto** table = reinterpret_cast<const void**>(scratch);
  args.indirection = table;
  args.taps = segments();
  args.k = segment_k_;

  // The zero point is 0 for every type but int8, whose elements are single bytes.
  std::byte* zeros = scratch + segments() * pixels * kPointerBytes;
  std::memset(zeros, args.output_stage.input_zero_point, segment_bytes());
  args.zeros = args.output_stage.input_zero_point == 0 ? zeros : nullptr;
  Padding padding{zeros, zeros + segment_bytes()};

  for (int64_t done = 0; done < pixels;) {
    const Range columns{first.x, std::min(first.x + pixels - done, output_width_)};
    const void** pointers = table + done;
    for (int64_t tap_row = 0; tap_row < window_.y.size; ++tap_row) {
      const int64_t y = window_.y.index(first.y, tap_row);
      for (int64_t segment = 0; segment < segments_per_row_; ++segment, pointers += pixels) {
        if (y >= 0 && y < input_.shape[kHeight]) {
          const ConstPointer row = images + offset_of(input_, {first.image, y, 0});
          point_into_row(row.bytes(), segment, columns, pointers, padding);
        } else {
          std::fill_n(pointers, columns.size(), zeros);
        }
      }
    }
    done += columns.size();
    first = first.y + 1 < output_height_ ? Pixel{first.image, first.y + 1, 0}
                                         : Pixel{first.image + 1, 0, 0};
  }
}

}  // namespace hexrun::cpu
