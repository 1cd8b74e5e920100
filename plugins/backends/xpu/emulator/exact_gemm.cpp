// An exact int16 convolution, as im2col and a GEMM on the CPU backend's int32 micro-kernel.
//
// Three products of int16 can overflow 32 bits. So each input is split into two signed bytes,
// x = 256 * high + low, which are columns of their own, and K is cut into blocks that cannot
// overflow. The blocks are added in doubles, which hold the totals exactly.
//
//   for each tile of filters x pixels, in parallel:
//     for each block of K:
//       B = [high | low] of im2col(x)[block, pixels]
//       sums = weights[filters, block] * B               // The weights are A, and are not packed.
//       totals += 256 * sums[:, high] + sums[:, low]
//     y = activation(totals * scale + bias + residual)
#include "xpu/emulator/exact_gemm.hpp"

#include <cstring>

#include "hexrun/base/window.hpp"
#include "hexrun/sdk/cache_line.hpp"
#include "xpu/int16_arithmetic.hpp"
#include "xpu/target_clones.hpp"

namespace hexrun::xpu {
namespace {

using base::divide_up;
using base::Range;

/// A weight times a byte is at most 2^22, so this many pairs of them fit an int32.
constexpr int64_t kMaxPairsPerBlock = 252;

constexpr int64_t kTilePixels = 32;
constexpr int64_t kTileFilters = 512;
constexpr int64_t kCallFilters = 24;
constexpr int64_t kTaskElements = 1 << 15;

float read_max(const float* slots) { return largest_magnitude({slots, kMaxSlots}); }

/// The elements of the result from one filter to the next, and from one pixel to the next.
struct ResultStrides {
  int64_t filter;
  int64_t pixel;
};

struct QuantizedInput {
  QuantizedInput(const GemmOperands& operands, int64_t count)
      : values(sdk::allocate<int16_t>(count)) {
    const int64_t tasks = divide_up(count, kTaskElements);
    const auto part = [&](int64_t task) {
      return std::span(operands.x + task * kTaskElements,
                       std::min(kTaskElements, count - task * kTaskElements));
    };
    if (operands.x_max != nullptr) {
      largest = read_max(operands.x_max);
    } else {
      std::vector<float> of_parts(tasks + 1, kLeastMeasuredMax);
      sdk::parallel_for(
          tasks, [&](int64_t task, size_t) { of_parts[task] = largest_magnitude(part(task)); });
      largest = largest_magnitude(of_parts);
    }
    sdk::parallel_for(tasks, [&](int64_t task, size_t) {
      quantize(part(task), largest, values.get() + task * kTaskElements);
    });
  }

  sdk::HostMemory<int16_t> values;
  float largest = 0;
};

/// A tile is some pixels of one image, times some filters of one group.
class ExactGemm {
 public:
  ExactGemm(const cpu::Int16Gemm& gemm, const ConvShape& shape, const GemmOperands& operands,
            const QuantizedInput& input, ResultStrides strides)
      : gemm_(gemm),
        window_(shape.window),
        operands_(operands),
        activation_(to_base(operands.activation)),
        input_(input.values.get()),
        strides_(strides),
        groups_(shape.groups),
        filters_(shape.filters / groups_),
        channels_(window_.channels / groups_),
        k_(channels_ * window_.y.size * window_.x.size),
        k_pairs_(divide_up(k_, 2)),
        width_(window_.output_width()),
        pixels_(window_.output_height() * width_),
        scale_(output_scale(input.largest, read_max(operands.weights_max))),
        weights_(operands.weights) {
    if (k_ % 2 != 0) {
      padded_weights_.resize(shape.filters * 2 * k_pairs_);
      for (int64_t filter = 0; filter < shape.filters; ++filter) {
        std::copy_n(weights_ + filter * k_, k_, &padded_weights_[filter * 2 * k_pairs_]);
      }
      weights_ = padded_weights_.data();
    }
  }

  void run() const {
    const size_t workers = sdk::host->num_workers();
    const auto scratch = sdk::allocate<Scratch>(workers);
    std::for_each_n(scratch.get(), workers, [](Scratch& one) { one.largest = 0; });
    const int64_t pixel_tiles = divide_up(pixels_, kTilePixels);
    const int64_t filter_tiles = divide_up(filters_, kTileFilters);
    sdk::parallel_for(window_.count * groups_ * filter_tiles * pixel_tiles,
                      [&](int64_t index, size_t worker) {
                        const int64_t pixel = index % pixel_tiles * kTilePixels;
                        const int64_t filter = index / pixel_tiles % filter_tiles * kTileFilters;
                        run_tile({index / pixel_tiles / filter_tiles,
                                  {filter, std::min(filter + kTileFilters, filters_)},
                                  {pixel, std::min(pixel + kTilePixels, pixels_)}},
                                 scratch.get()[worker]);
                      });
    const float largest =
        std::ranges::max_element(std::span(scratch.get(), workers), {}, &Scratch::largest)->largest;
    std::fill_n(operands_.y_max, kMaxSlots, largest);
  }

 private:
  struct Tile {
    int64_t image_group;  ///< This is image * groups + group.
    Range filters;
    Range pixels;
  };

  struct alignas(sdk::kCacheLineBytes) Scratch {
    int16_t b[2 * kMaxPairsPerBlock][2 * kTilePixels];
    int16_t packed_b[2 * kMaxPairsPerBlock * 2 * kTilePixels];
    int32_t sums[kCallFilters][2 * kTilePixels];
    double totals[kTileFilters][kTilePixels];
    float results[kCallFilters][kTilePixels];
    float largest;
  };

  /// The pixels of a tile that lie in one row of the output.
  struct RowSegment {
    int64_t row;
    int64_t column;
    int64_t count;
  };

  struct Tap {
    const int16_t* plane;
    int64_t y;
    int64_t x;
  };

  /// Writes one row of the im2col matrix, which is what `tap` reads for each pixel, and advances
  /// `tap`.
  void im2col_row(std::span<const RowSegment> segments, Tap& tap, int16_t* to) const {
    const int64_t stride = window_.x.stride;
    for (const auto& [row, column, count] : segments) {
      const int64_t y = window_.y.index(row, tap.y);
      const int64_t x = window_.x.index(column, tap.x);
      const int16_t* from = tap.plane + y * window_.width + x;
      __builtin_prefetch(from + 2 * kTilePixels * stride, 0, 2);  // For a later tile.
      if (y < 0 || y >= window_.height) {
        std::fill_n(to, count, 0);
      } else if (stride == 1) {
        const int64_t begin = std::clamp<int64_t>(-x, 0, count);
        const int64_t end = std::clamp(window_.width - x, begin, count);
        std::fill(to, to + begin, 0);
        std::copy(from + begin, from + end, to + begin);
        std::fill(to + end, to + count, 0);
      } else {
        for (int64_t i = 0; i < count; ++i) {
          to[i] = x + i * stride >= 0 && x + i * stride < window_.width ? from[i * stride] : 0;
        }
      }
      to += count;
    }
    if (++tap.x == window_.x.size) {
      tap.x = 0;
      if (++tap.y == window_.y.size) {
        tap = {tap.plane + window_.height * window_.width, 0, 0};
      }
    }
  }

  /// Replaces the pixels at the start of a row of B by their high bytes, and then their low bytes.
  static void split_bytes(int64_t pixels, int16_t* row) {
    // The low byte is sign-extended with no cast to int8, so that every vector lane stays 16 bits.
    int16_t highs[kTilePixels];
    int16_t lows[kTilePixels];
    for (int64_t i = 0; i < kTilePixels; ++i) {
      lows[i] = static_cast<int16_t>(((row[i] & 0xff) ^ 0x80) - 0x80);
      highs[i] = static_cast<int16_t>((row[i] >> 8) + ((row[i] >> 7) & 1));
    }
    std::memcpy(row, highs, sizeof highs);
    std::memcpy(row + pixels, lows, sizeof lows);
  }

  HEXRUN_WIDE_LOOPS void run_tile(const Tile& tile, Scratch& scratch) const {
    const int64_t pixels = tile.pixels.size();
    RowSegment segments[kTilePixels];
    size_t count = 0;
    for (int64_t pixel = tile.pixels.begin; pixel < tile.pixels.end;
         pixel += segments[count++].count) {
      segments[count] = {pixel / width_, pixel % width_,
                         std::min(width_ - pixel % width_, tile.pixels.end - pixel)};
    }
    Tap tap{input_ + tile.image_group * channels_ * window_.height * window_.width, 0, 0};
    const int64_t k_blocks = divide_up(k_pairs_, kMaxPairsPerBlock);
    for (int64_t index = 0; index < k_blocks; ++index) {
      const Range k_block{index * k_pairs_ / k_blocks, (index + 1) * k_pairs_ / k_blocks};
      // An odd K has one more row, whose weights are 0, so its contents do not matter.
      const int64_t rows = std::min(2 * k_block.end, k_) - 2 * k_block.begin;
      for (int64_t row = 0; row < rows; ++row) {
        im2col_row({segments, count}, tap, scratch.b[row]);
      }
      // This is a second loop, since a vector load stalls right after the narrow stores above.
      for (int64_t row = 0; row < rows; ++row) {
        split_bytes(pixels, scratch.b[row]);
      }
      gemm_.pack({scratch.b[0], 2 * k_block.size(), 2 * pixels, 2 * kTilePixels}, scratch.packed_b);
      for (int64_t first = tile.filters.begin; first < tile.filters.end; first += kCallFilters) {
        const Range filters{first, std::min(first + kCallFilters, tile.filters.end)};
        multiply(tile, filters, k_block, scratch);
        if (k_block.end == k_pairs_) {
          apply_epilogue(tile, filters, scratch);
        }
      }
    }
  }

  void multiply(const Tile& tile, Range filters, Range k_block, Scratch& scratch) const {
    const int64_t pixels = tile.pixels.size();
    const int64_t filter = tile.image_group % groups_ * filters_ + filters.begin;
    const int16_t* a = weights_ + 2 * (filter * k_pairs_ + k_block.begin);
    gemm_.multiply({a, filters.size(), 2 * k_block.size(), 2 * k_pairs_}, scratch.packed_b,
                   {scratch.sums[0], filters.size(), 2 * pixels, 2 * kTilePixels});
    for (int64_t row = 0; row < filters.size(); ++row) {
      double* totals = scratch.totals[filters.begin - tile.filters.begin + row];
      const int32_t* sums = scratch.sums[row];
      for (int64_t i = 0; i < pixels; ++i) {
        totals[i] = (k_block.begin > 0 ? totals[i] : 0) + (256.0 * sums[i] + sums[pixels + i]);
      }
    }
  }

  void apply_epilogue(const Tile& tile, Range filters, Scratch& scratch) const {
    const int64_t pixels = tile.pixels.size();
    const auto offset_of = [&](int64_t row) {
      return (tile.image_group * filters_ + filters.begin + row) * strides_.filter +
             tile.pixels.begin * strides_.pixel;
    };
    for (int64_t row = 0; row < filters.size(); ++row) {
      const double* totals = scratch.totals[filters.begin - tile.filters.begin + row];
      const int64_t filter = tile.image_group % groups_ * filters_ + filters.begin + row;
      const float bias = operands_.bias != nullptr ? operands_.bias[filter] : 0;
      __builtin_prefetch(operands_.y + offset_of(row) + kTilePixels, 1, 2);
      __builtin_prefetch(operands_.y + offset_of(row) + 3 * kTilePixels / 2, 1, 2);
      const float* residual =
          operands_.residual != nullptr ? operands_.residual + offset_of(row) : nullptr;
      for (int64_t i = 0; i < pixels; ++i) {
        const float biased = static_cast<float>(totals[i]) * scale_ + bias;
        scratch.results[row][i] = residual != nullptr ? biased + residual[i] : biased;
      }
    }
    if (activation_) {
      gemm_.activate(activation_->kind, static_cast<float>(activation_->alpha),
                     static_cast<float>(activation_->beta),
                     {scratch.results[0], filters.size(), pixels, kTilePixels});
    }
    for (int64_t row = 0; row < filters.size(); ++row) {
      const std::span<const float> made(scratch.results[row], pixels);
      scratch.largest = std::max(scratch.largest, largest_magnitude(made));
      float* to = operands_.y + offset_of(row);
      for (int64_t i = 0; i < pixels; ++i) {
        to[i * strides_.pixel] = made[i];
      }
    }
  }

  const cpu::Int16Gemm& gemm_;
  ImageWindow window_;
  GemmOperands operands_;
  std::optional<BaseActivation> activation_;
  const int16_t* input_;
  ResultStrides strides_;
  int64_t groups_;
  int64_t filters_;  ///< This and the next count within one group.
  int64_t channels_;
  int64_t k_;
  int64_t k_pairs_;
  int64_t width_;
  int64_t pixels_;
  float scale_;
  const int16_t* weights_;
  std::vector<int16_t> padded_weights_;
};

}  // namespace

void emulate_conv(const cpu::Int16Gemm& gemm, const ConvShape& shape,
                  const GemmOperands& operands) {
  ConvShape flat = shape;
  ImageWindow& image = flat.window;
  const int64_t pixels = image.output_height() * image.output_width();
  if (image.y.is_pointwise() && image.x.is_pointwise()) {
    image.height = 1;  // Longer rows are gathered faster.
    image.width = pixels;
  }
  const QuantizedInput input(operands, image.count * image.channels * image.height * image.width);
  ExactGemm(gemm, flat, operands, input, {pixels, 1}).run();
}

// The rows become the pixels of one image.
void emulate_matmul(const cpu::Int16Gemm& gemm, const GemmShape& shape,
                    const GemmOperands& operands) {
  QuantizedInput input(operands, shape.m * shape.k);
  auto planes = sdk::allocate<int16_t>(shape.m * shape.k);
  for (int64_t row = 0; row < shape.m; ++row) {
    for (int64_t k = 0; k < shape.k; ++k) {
      planes.get()[k * shape.m + row] = input.values.get()[row * shape.k + k];
    }
  }
  input.values = std::move(planes);
  const ConvShape pointwise{{1, shape.k, 1, shape.m}, shape.n, 1};
  ExactGemm(gemm, pointwise, operands, input, {1, shape.n}).run();
}

}  // namespace hexrun::xpu
