// Three products of int16 can overflow the micro-kernel's 32 bits. So each input is split into a
// high and a low byte, which are columns of their own, and the depth is cut into runs that cannot
// overflow. The runs are added up in doubles, which are exact. The weights are the product's rows,
// and so are read in place.
#include "xpu/emulator/products.hpp"

#include <cstring>

#include "hexrun/base/window.hpp"
#include "xpu/cloning.hpp"
#include "xpu/contract.hpp"

namespace hexrun::xpu {
namespace {

using base::divide_up;
using base::Range;

/// Pairs of products of a weight and a byte, each of up to 2^15 x 2^7.
constexpr int64_t kLongestRun = 252;

constexpr int64_t kTaskPixels = 32;
constexpr int64_t kTaskFilters = 512;
constexpr int64_t kCallFilters = 24;
constexpr int64_t kTaskElements = 1 << 15;

float read_max(const float* slots) { return largest_magnitude({slots, kMaxSlots}); }

void activate(const cpu::Int16Gemm& gemm, Activation activation,
              cpu::Int16Gemm::Matrix<float> values) {
  using Kind = base::ActivationKind;
  const auto apply = [&](Kind kind, float alpha = 0, float beta = 0) {
    gemm.activate(kind, alpha, beta, values);
  };
  // clang-format off
  switch (activation.kind) {
    case Activation::kLinear:      return;
    case Activation::kRelu:        return apply(Kind::kRelu);
    case Activation::kRelu6:       return apply(Kind::kClamp, 0, 6);
    case Activation::kSigmoid:     return apply(Kind::kSigmoid);
    case Activation::kTanh:        return apply(Kind::kTanh);
    case Activation::kGelu:        return apply(Kind::kGelu);
    case Activation::kSwish:       return apply(Kind::kSilu);
    case Activation::kLeakyRelu:   return apply(Kind::kLeakyRelu, activation.slope);
    case Activation::kHardSwish:   return apply(Kind::kHardSwish, 1.0F / 6, 0.5F);
    case Activation::kHardSigmoid: return apply(Kind::kHardSigmoid, activation.slope, 0.5F);
  }
  // clang-format on
}

/// The elements of the result from one filter to the next, and from one pixel to the next.
struct ResultStrides {
  int64_t filter;
  int64_t pixel;
};

struct QuantizedInput {
  QuantizedInput(const Product& product, int64_t count) : values(sdk::allocate<int16_t>(count)) {
    const int64_t tasks = divide_up(count, kTaskElements);
    const auto part = [&](int64_t task) {
      return std::span(product.x + task * kTaskElements,
                       std::min(kTaskElements, count - task * kTaskElements));
    };
    if (product.x_max != nullptr) {
      largest = read_max(product.x_max);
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

/// A task is some pixels of one image, times some filters of one group.
class ExactProduct {
 public:
  ExactProduct(const cpu::Int16Gemm& gemm, const Convolution& shape, const Product& product,
               const QuantizedInput& input, ResultStrides steps)
      : gemm_(gemm),
        sliding_(shape.sliding),
        product_(product),
        input_(input.values.get()),
        steps_(steps),
        groups_(shape.groups),
        filters_(shape.filters / groups_),
        channels_(sliding_.channels / groups_),
        depth_(channels_ * sliding_.y.size * sliding_.x.size),
        words_(divide_up(depth_, 2)),
        width_(sliding_.output_width()),
        pixels_(sliding_.output_height() * width_),
        scale_(product_scale(input.largest, read_max(product.weights_max))),
        weights_(product.weights) {
    if (depth_ % 2 != 0) {
      padded_weights_.resize(shape.filters * 2 * words_);
      for (int64_t filter = 0; filter < shape.filters; ++filter) {
        std::copy_n(weights_ + filter * depth_, depth_, &padded_weights_[filter * 2 * words_]);
      }
      weights_ = padded_weights_.data();
    }
  }

  void run() const {
    const size_t workers = sdk::host->num_workers();
    const auto scratch = sdk::allocate<Scratch>(workers);
    std::for_each_n(scratch.get(), workers, [](Scratch& one) { one.largest = 0; });
    const int64_t across = divide_up(pixels_, kTaskPixels);
    const int64_t down = divide_up(filters_, kTaskFilters);
    sdk::parallel_for(sliding_.count * groups_ * down * across, [&](int64_t index, size_t worker) {
      const int64_t pixel = index % across * kTaskPixels;
      const int64_t filter = index / across % down * kTaskFilters;
      run_task({index / across / down,
                {filter, std::min(filter + kTaskFilters, filters_)},
                {pixel, std::min(pixel + kTaskPixels, pixels_)}},
               scratch.get()[worker]);
    });
    const float largest =
        std::ranges::max_element(std::span(scratch.get(), workers), {}, &Scratch::largest)->largest;
    std::fill_n(product_.y_max, kMaxSlots, largest);
  }

 private:
  struct Task {
    int64_t block;  ///< Counts the groups of all the images.
    Range filters;
    Range pixels;
  };

  struct alignas(64) Scratch {
    int16_t b[2 * kLongestRun][2 * kTaskPixels];
    int16_t packed_b[2 * kLongestRun * 2 * kTaskPixels];
    int32_t sums[kCallFilters][2 * kTaskPixels];
    double totals[kTaskFilters][kTaskPixels];
    float results[kCallFilters][kTaskPixels];
    float largest;
  };

  /// The pixels of a task that lie in one row of the output.
  struct Stretch {
    int64_t row;
    int64_t column;
    int64_t count;
  };

  struct Tap {
    const int16_t* plane;
    int64_t y;
    int64_t x;
  };

  /// Writes what `tap` reads for each pixel, and moves it on.
  void gather(std::span<const Stretch> stretches, Tap& tap, int16_t* to) const {
    const int64_t stride = sliding_.x.stride;
    for (const auto& [row, column, count] : stretches) {
      const int64_t y = sliding_.y.index(row, tap.y);
      const int64_t x = sliding_.x.index(column, tap.x);
      const int16_t* from = tap.plane + y * sliding_.width + x;
      __builtin_prefetch(from + 2 * kTaskPixels * stride, 0, 2);  // For a later task.
      if (y < 0 || y >= sliding_.height) {
        std::fill_n(to, count, 0);
      } else if (stride == 1 && x >= 0 && x + count <= sliding_.width) {
        std::copy_n(from, count, to);
      } else {
        for (int64_t i = 0; i < count; ++i) {
          to[i] = x + i * stride >= 0 && x + i * stride < sliding_.width ? from[i * stride] : 0;
        }
      }
      to += count;
    }
    if (++tap.x == sliding_.x.size) {
      tap.x = 0;
      if (++tap.y == sliding_.y.size) {
        tap = {tap.plane + sliding_.height * sliding_.width, 0, 0};
      }
    }
  }

  /// Writes a row of B: the pixels' high bytes, and then their low bytes.
  static void split(const int16_t (&values)[kTaskPixels], int64_t pixels, int16_t* row) {
    int16_t highs[kTaskPixels];
    int16_t lows[kTaskPixels];
    for (int64_t i = 0; i < kTaskPixels; ++i) {
      lows[i] = static_cast<int8_t>(values[i]);
      highs[i] = static_cast<int16_t>((values[i] >> 8) + (lows[i] < 0 ? 1 : 0));
    }
    std::memcpy(row, highs, sizeof highs);
    std::memcpy(row + pixels, lows, sizeof lows);
  }

  HEXRUN_WIDE_LOOPS void run_task(const Task& task, Scratch& scratch) const {
    const int64_t pixels = task.pixels.size();
    Stretch stretches[kTaskPixels];
    size_t count = 0;
    for (int64_t pixel = task.pixels.begin; pixel < task.pixels.end;
         pixel += stretches[count++].count) {
      stretches[count] = {pixel / width_, pixel % width_,
                          std::min(width_ - pixel % width_, task.pixels.end - pixel)};
    }
    Tap tap{input_ + task.block * channels_ * sliding_.height * sliding_.width, 0, 0};
    const int64_t runs = divide_up(words_, kLongestRun);
    for (int64_t index = 0; index < runs; ++index) {
      const Range run{index * words_ / runs, (index + 1) * words_ / runs};
      int16_t values[kTaskPixels] = {};
      for (int64_t k = 2 * run.begin; k < 2 * run.end; ++k) {
        // An odd K has one more row, whose weights are 0.
        if (k < depth_) {
          gather({stretches, count}, tap, values);
        }
        split(values, pixels, scratch.b[k - 2 * run.begin]);
      }
      gemm_.pack({scratch.b[0], 2 * run.size(), 2 * pixels, 2 * kTaskPixels}, scratch.packed_b);
      for (int64_t first = task.filters.begin; first < task.filters.end; first += kCallFilters) {
        const Range filters{first, std::min(first + kCallFilters, task.filters.end)};
        multiply(task, filters, run, scratch);
        if (run.end == words_) {
          finish(task, filters, scratch);
        }
      }
    }
  }

  void multiply(const Task& task, Range filters, Range run, Scratch& scratch) const {
    const int64_t pixels = task.pixels.size();
    const int64_t filter = task.block % groups_ * filters_ + filters.begin;
    const int16_t* a = weights_ + 2 * (filter * words_ + run.begin);
    gemm_.multiply({a, filters.size(), 2 * run.size(), 2 * words_}, scratch.packed_b,
                   {scratch.sums[0], filters.size(), 2 * pixels, 2 * kTaskPixels});
    for (int64_t row = 0; row < filters.size(); ++row) {
      double* totals = scratch.totals[filters.begin - task.filters.begin + row];
      const int32_t* sums = scratch.sums[row];
      for (int64_t i = 0; i < pixels; ++i) {
        totals[i] = (run.begin > 0 ? totals[i] : 0) + (256.0 * sums[i] + sums[pixels + i]);
      }
    }
  }

  void finish(const Task& task, Range filters, Scratch& scratch) const {
    const int64_t pixels = task.pixels.size();
    const auto offset_of = [&](int64_t row) {
      return (task.block * filters_ + filters.begin + row) * steps_.filter +
             task.pixels.begin * steps_.pixel;
    };
    for (int64_t row = 0; row < filters.size(); ++row) {
      const double* totals = scratch.totals[filters.begin - task.filters.begin + row];
      const int64_t filter = task.block % groups_ * filters_ + filters.begin + row;
      const float bias = product_.bias != nullptr ? product_.bias[filter] : 0;
      __builtin_prefetch(product_.y + offset_of(row) + kTaskPixels, 1, 2);
      __builtin_prefetch(product_.y + offset_of(row) + 3 * kTaskPixels / 2, 1, 2);
      const float* branch = product_.branch != nullptr ? product_.branch + offset_of(row) : nullptr;
      for (int64_t i = 0; i < pixels; ++i) {
        const float biased = static_cast<float>(totals[i]) * scale_ + bias;
        scratch.results[row][i] = branch != nullptr ? biased + branch[i] : biased;
      }
    }
    activate(gemm_, product_.activation, {scratch.results[0], filters.size(), pixels, kTaskPixels});
    for (int64_t row = 0; row < filters.size(); ++row) {
      const std::span<const float> made(scratch.results[row], pixels);
      scratch.largest = std::max(scratch.largest, largest_magnitude(made));
      float* to = product_.y + offset_of(row);
      for (int64_t i = 0; i < pixels; ++i) {
        to[i * steps_.pixel] = made[i];
      }
    }
  }

  const cpu::Int16Gemm& gemm_;
  Sliding sliding_;
  Product product_;
  const int16_t* input_;
  ResultStrides steps_;
  int64_t groups_;
  int64_t filters_;  ///< These two are of one group.
  int64_t channels_;
  int64_t depth_;
  int64_t words_;
  int64_t width_;
  int64_t pixels_;
  float scale_;
  const int16_t* weights_;
  std::vector<int16_t> padded_weights_;
};

}  // namespace

void emulate_convolution(const cpu::Int16Gemm& gemm, const Convolution& shape,
                         const Product& product) {
  Convolution flat = shape;
  Sliding& image = flat.sliding;
  const int64_t pixels = image.output_height() * image.output_width();
  if (image.y.is_pointwise() && image.x.is_pointwise()) {
    image.height = 1;  // Longer rows are gathered faster.
    image.width = pixels;
  }
  const QuantizedInput input(product, image.count * image.channels * image.height * image.width);
  ExactProduct(gemm, flat, product, input, {pixels, 1}).run();
}

// The rows become the pixels of one image.
void emulate_dense(const cpu::Int16Gemm& gemm, const Dense& shape, const Product& product) {
  QuantizedInput input(product, shape.rows * shape.depth);
  auto planes = sdk::allocate<int16_t>(shape.rows * shape.depth);
  for (int64_t row = 0; row < shape.rows; ++row) {
    for (int64_t k = 0; k < shape.depth; ++k) {
      planes.get()[k * shape.rows + row] = input.values.get()[row * shape.depth + k];
    }
  }
  input.values = std::move(planes);
  const Convolution pointwise{{1, shape.depth, 1, shape.rows}, shape.columns, 1};
  ExactProduct(gemm, pointwise, product, input, {1, shape.columns}).run();
}

}  // namespace hexrun::xpu
