#include "cpu/depthwise/sliding_window.hpp"

#include "cpu/runtime/cancellation.hpp"

namespace hexrun::cpu {
namespace {

/// The pixels of a large window that are summed together.
constexpr int64_t kLargeWindowPixels = 4;

/// For each channel, a large window needs a total and a part's result for each pixel, and a bias of
/// 0.
constexpr int64_t kLargeWindowScratchBytes =
    kLargeWindowPixels * (sizeof(double) + sizeof(float)) + sizeof(float);

/// Does what `kernel.run` does, for a few pixels, in parts that are combined in doubles.
void run_large_window(const WindowRow& kernel, const WindowArgs& args, std::byte* scratch) {
  const int64_t count = args.pixels * args.channels;
  const bool is_max = kernel.kind == WindowKind::kMax;
  auto* totals = reinterpret_cast<double*>(scratch);
  auto* results = reinterpret_cast<float*>(totals + count);
  float* zeros = results + count;
  std::fill_n(totals, count, is_max ? -kInfinity : 0);
  std::fill_n(zeros, args.channels, 0);
  WindowArgs part = args;
  part.bias = zeros;
  part.scale = 1;
  part.output = {results, args.channels};
  part.clamp = {};
  const int64_t part_rows = std::max<int64_t>(kMaxPartTaps / args.taps.columns, 1);
  for (int64_t y = 0; y < args.taps.rows; y += part_rows) {
    for (int64_t x = 0; x < args.taps.columns; x += kMaxPartTaps) {
      part.taps = {std::min(part_rows, args.taps.rows - y),
                   std::min(kMaxPartTaps, args.taps.columns - x)};
      part.input.data = args.input.data + y * args.tap_strides.rows + x * args.tap_strides.columns;
      if (args.weights != nullptr) {
        part.weights = args.weights + y * args.weights_row_stride + x * args.channels;
      }
      kernel.run(part);
      for (int64_t i = 0; i < count; ++i) {
        totals[i] = is_max ? std::max<double>(totals[i], results[i]) : totals[i] + results[i];
      }
      poll_cancellation(count * kMaxPartTaps);
    }
  }
  for (int64_t pixel = 0; pixel < args.pixels; ++pixel) {
    for (int64_t channel = 0; channel < args.channels; ++channel) {
      const double total = *totals++ * args.scale + (args.bias != nullptr ? args.bias[channel] : 0);
      args.output.data[pixel * args.output.stride + channel] =
          std::min(std::max(static_cast<float>(total), args.clamp.min), args.clamp.max);
    }
  }
}

int64_t large_window_bytes(const WindowProblem& problem) {
  const bool is_large = problem.window.taps() > kMaxPartTaps && !problem.grids;
  return is_large
             ? round_up(kLargeWindowScratchBytes * problem.input.shape[kChannel], kThreadAlignment)
             : 0;
}

/// An output row is cut into segments of this many pixels, so that no call of a micro-kernel is too
/// long to cancel.
int64_t max_segment_pixels(const WindowProblem& problem) {
  constexpr int64_t kTilePixels = 8;
  const int64_t pixels = kOperationsBetweenPolls / problem.input.shape[kChannel] /
                         std::max<int64_t>(problem.window.taps(), 1);
  // Floats that wait to be quantised stay in the first-level cache.
  constexpr int64_t kBufferedResults = 4096;
  const int64_t buffered =
      problem.epilogue.quantization ? kBufferedResults / problem.input.shape[kChannel] : pixels;
  return std::max<int64_t>(std::min(pixels, buffered) / kTilePixels, 1) * kTilePixels;
}

class SlidingWindowWork : public RowWork {
 public:
  SlidingWindowWork(const Kernels& kernels, const WindowProblem& problem)
      : problem_(problem),
        epilogue_(kernels, problem.epilogue,
                  {.requantizes = problem.input_quantization.has_value()}),
        general_kernel_(kernels.depthwise->windows[static_cast<size_t>(problem.kind)]),
        byte_kernel_(problem.kind == WindowKind::kMax ? kernels.depthwise->max_of_bytes
                                                      : kernels.depthwise->average_of_bytes),
        depthwise_kernel_(
            problem.weights != nullptr
                ? find_depthwise_kernel(kernels, problem.window, output().shape[kChannel])
                : nullptr),
        width_(output().shape[kWidth]),
        segment_pixels_(std::min(max_segment_pixels(problem), width_)) {}

  void run(const Frame& frame) const override {
    const Axes& shape = output().shape;
    const int64_t per_row = divide_up(width_, segment_pixels_);
    const int64_t per_task = kTaskElements / 2 / (segment_pixels_ * shape[kChannel]);
    const auto run_segments = [&](Range segments, size_t thread) {
      for (int64_t index = segments.begin; index < segments.end; ++index) {
        const int64_t row = index / per_row;
        const Pixel start{row / shape[kHeight], row % shape[kHeight],
                          index % per_row * segment_pixels_};
        run_segment(frame, start, frame.scratch(thread));
      }
    };
    parallel_for_ranges(shape[kBatch] * shape[kHeight] * per_row, per_task, run_segments);
  }

  void run_rows(const Frame& frame, int64_t image, Range rows, size_t thread) const override {
    for (int64_t y = rows.begin; y < rows.end; ++y) {
      for (int64_t x = 0; x < width_; x += segment_pixels_) {
        run_segment(frame, {image, y, x}, frame.scratch(thread));
      }
    }
  }

  int64_t scratch_bytes() const {
    const int64_t results = epilogue_.quantizes() ? segment_pixels_ * output().shape[kChannel] : 0;
    return large_window_bytes(problem_) + results * element_bytes(HXR_F32);
  }

  Range input_rows(Range rows) const override { return problem_.window.input_rows(rows); }

 private:
  const View& output() const { return problem_.epilogue.output; }

  static RowsOf<void> pixels_from(const Frame& frame, const View& image, Pixel first) {
    return {(frame.pointer(image) + offset_of(image, first)).address(), image.strides[kWidth]};
  }

  void run_segment(const Frame& frame, Pixel start, std::byte* scratch) const {
    const Extent extent{std::min(segment_pixels_, width_ - start.x), output().shape[kChannel]};
    const RowsOf<void> target = pixels_from(frame, output(), start);
    const Rows results = epilogue_.tile_for(
        target, {reinterpret_cast<float*>(scratch + large_window_bytes(problem_)), extent.columns});
    if (depthwise_kernel_ == nullptr) {
      run_general(frame, start, start.x + extent.rows, results, scratch);
    } else {
      run_depthwise(frame, start, extent.rows, results);
    }
    poll_cancellation(extent.rows * extent.columns *
                      std::min(problem_.window.taps() + 1, kMaxPartTaps));
    epilogue_.finish(extent, results, pixels_from(frame, problem_.epilogue.residual, start),
                     target);
  }

  /// At a dilation d, the pixels whose indices are equal modulo d make an undilated convolution.
  void run_depthwise(const Frame& frame, Pixel start, int64_t pixels, Rows results) const {
    const int64_t dilation = problem_.window.x.dilation;
    const Pointer first(results.data,
                        epilogue_.kernel_requantization() != nullptr ? HXR_U8 : HXR_F32);
    for (int64_t phase = 0; phase < std::min(dilation, pixels); ++phase, ++start.x) {
      DepthwiseArgs args =
          depthwise_args(frame, start, divide_up(pixels - phase, dilation),
                         {(first + phase * results.stride).address(), results.stride * dilation});
      if (problem_.input_quantization) {
        const ByteQuantization quantization = problem_.input_quantization->read(frame);
        args.requantization = epilogue_.kernel_requantization();
        args.input_scale = quantization.scale;
        args.input_zero_point = quantization.zero;
      }
      (problem_.input_quantization ? depthwise_kernel_->run_on_bytes
                                   : depthwise_kernel_->run)(args);
    }
  }

  DepthwiseArgs depthwise_args(const Frame& frame, Pixel start, int64_t pixels,
                               RowsOf<void> results) const {
    const DepthwiseWeights& weights = *problem_.weights;
    const View& input = problem_.input;
    const int64_t channels = output().shape[kChannel];
    const auto& [y, x] = problem_.window;
    const Range tap_rows = y.taps_within(start.y, {0, input.shape[kHeight]});
    const int64_t first = tap_rows.size() > 0 ? tap_rows.begin : 0;
    const int64_t pad_begin = divide_up(-x.index(start.x, 0), x.dilation);
    const int64_t column = x.index(start.x, pad_begin);
    const RowsOf<void> row =
        pixels_from(frame, input, {start.image, y.index(start.y, first), column});
    return {.pixels = pixels,
            .channels = channels,
            .input = {row.data, row.stride * x.dilation},
            .input_width = divide_up(input.shape[kWidth] - column, x.dilation),
            .input_row_stride = y.dilation * input.strides[kHeight],
            .tap_rows = tap_rows.size(),
            .pad_begin = pad_begin,
            .weights = weights.taps() + first * weights.planes * x.size * channels,
            .bias = weights.bias.data(),
            .output = results,
            .clamp = epilogue_.kernel_clamp(),
            .planes = weights.planes,
            .weight_scales = weights.scales.data()};
  }

  /// Each pixel near an edge has its own taps, and so its own call. The rest share one call.
  void run_general(const Frame& frame, Pixel pixel, int64_t end, Rows results,
                   std::byte* scratch) const {
    const Range inner = problem_.window.x.inner_positions(problem_.input.shape[kWidth], width_);
    while (pixel.x < end) {
      const bool is_inner = pixel.x >= inner.begin && pixel.x < inner.end;
      const int64_t pixels = is_inner ? std::min(inner.end, end) - pixel.x : 1;
      if (problem_.grids) {
        pool_bytes(frame, pixel, pixels);
        pixel.x += pixels;
        continue;
      }
      WindowArgs args = window_args(frame, pixel, pixels);
      args.output = results;
      if (args.taps.rows * args.taps.columns > kMaxPartTaps) {
        args.pixels = std::min(args.pixels, kLargeWindowPixels);
        run_large_window(general_kernel_, args, scratch);
      } else {
        general_kernel_.run(args);
      }
      pixel.x += args.pixels;
      results.data += args.pixels * results.stride;
    }
  }

  /// The taps of a pixel's window that are inside the image.
  struct Taps {
    Extent extent() const { return {rows.size(), columns.size()}; }
    bool is_empty() const { return rows.size() == 0 || columns.size() == 0; }

    Range rows;
    Range columns;
    Extent strides;
    int64_t offset;  ///< The first one's, in the input.
  };

  Taps taps_of(Pixel pixel) const {
    const View& input = problem_.input;
    const auto& [y, x] = problem_.window;
    Taps taps{y.taps_within(pixel.y, {0, input.shape[kHeight]}),
              x.taps_within(pixel.x, {0, input.shape[kWidth]}),
              {y.dilation * input.strides[kHeight], x.dilation * input.strides[kWidth]},
              0};
    if (!taps.is_empty()) {
      taps.offset = offset_of(input, {pixel.image, y.index(pixel.y, taps.rows.begin),
                                      x.index(pixel.x, taps.columns.begin)});
    }
    return taps;
  }

  int64_t window_stride() const {
    return problem_.window.x.stride * problem_.input.strides[kWidth];
  }

  void pool_bytes(const Frame& frame, Pixel pixel, int64_t pixels) const {
    const Taps taps = taps_of(pixel);
    const int64_t channels = output().shape[kChannel];
    byte_kernel_({
        .pixels = pixels,
        .channels = channels,
        .taps = taps.extent(),
        .input = {frame.data<uint8_t>(problem_.input) + taps.offset, window_stride()},
        .tap_strides = taps.strides,
        .output = {frame.data<uint8_t>(output()) + offset_of(output(), pixel),
                   output().strides[kWidth]},
        .from = problem_.grids->from,
        .to = problem_.grids->to,
        .scale = problem_.kind == WindowKind::kSum ? 1 / counted_taps(pixel) : 1,
    });
    // Its windows are not cut into parts, which would count their own operations.
    if (problem_.window.taps() > kMaxPartTaps) {
      poll_cancellation(pixels * channels * taps.rows.size() * taps.columns.size());
    }
  }

  WindowArgs window_args(const Frame& frame, Pixel pixel, int64_t pixels) const {
    const DepthwiseWeights* weights = problem_.weights;
    const WindowAxis& x = problem_.window.x;
    const Taps taps = taps_of(pixel);
    const int64_t channels = output().shape[kChannel];
    WindowArgs args{
        .pixels = pixels,
        .channels = channels,
        .taps = taps.extent(),
        .input = {frame.data<float>(problem_.input) + taps.offset, window_stride()},
        .tap_strides = taps.strides,
        .weights_row_stride = x.size * channels,
        .bias = weights != nullptr ? weights->bias.data() : nullptr,
        .scale = problem_.kind == WindowKind::kSum ? 1 / counted_taps(pixel) : 1,
        .clamp = epilogue_.kernel_clamp(),
        .planes = weights != nullptr ? weights->planes : 1,
    };
    if (weights != nullptr && !taps.is_empty()) {
      args.weights = weights->taps() +
                     (taps.rows.begin * args.planes * x.size + taps.columns.begin) * channels;
    }
    return args;
  }

  /// The divisor of an average pooling.
  float counted_taps(Pixel pixel) const {
    const auto taps = [&](const WindowAxis& axis, int64_t position, int64_t extent) {
      const Range counted =
          problem_.count_pads ? Range{-axis.before, extent + axis.after} : Range{0, extent};
      return static_cast<float>(axis.taps_within(position, counted).size());
    };
    return taps(problem_.window.y, pixel.y, problem_.input.shape[kHeight]) *
           taps(problem_.window.x, pixel.x, problem_.input.shape[kWidth]);
  }

  WindowProblem problem_;
  TileEpilogue epilogue_;
  const WindowRow& general_kernel_;
  decltype(DepthwiseKernels::max_of_bytes) byte_kernel_;
  const DepthwiseRow* depthwise_kernel_;
  int64_t width_;  ///< The width of the output.
  int64_t segment_pixels_;
};

}  // namespace

DepthwiseWeights::DepthwiseWeights(WeightMemory& memory, const WeightSource& source, int64_t width,
                                   int64_t output)
    : width(width),
      output(output),
      planes(source.layout.k),
      storage(memory.allocate(HXR_F32, source.layout.total_k() * source.groups)),
      bias(source.groups) {
  if (source.has_weights()) {
    repack(source);
  }
}

void DepthwiseWeights::repack(const WeightSource& source) {
  const MatrixLayout& layout = source.layout;
  const int64_t channels = source.groups;
  auto* const packed = static_cast<float*>(storage.get());
  for (int64_t tap = 0; tap < layout.taps(); ++tap) {
    for (int64_t plane = 0; plane < planes; ++plane) {
      const float* from = source.weights.as<float>() + output * layout.n_stride +
                          plane * layout.k_stride + layout.tap_offsets[tap];
      float* to = packed + ((tap / width * planes + plane) * width + tap % width) * channels;
      for (int64_t channel = 0; channel < channels; ++channel) {
        to[channel] = from[channel * source.group_stride];
      }
    }
  }
  for (int64_t channel = 0; source.bias != nullptr && channel < channels; ++channel) {
    bias[channel] = source.bias[channel * layout.n + output];
  }
  if (source.scales != nullptr) {
    scales.assign(source.scales, source.scales + channels);
  }
  flush_subnormals({packed, packed + layout.total_k() * channels});
  flush_subnormals(bias);
}

const DepthwiseRow* find_depthwise_kernel(const Kernels& kernels, Window2d window,
                                          int64_t channels) {
  if (window.taps() > kMaxPartTaps || channels < kernels.lanes ||
      (window.x.dilation != 1 && window.x.stride != 1)) {
    return nullptr;
  }
  for (const DepthwiseRow& row : kernels.depthwise->depthwise) {
    if (window.x.size == row.width && window.x.stride == row.stride) {
      return &row;
    }
  }
  return nullptr;
}

RowWorkPointer sliding_window_work(Planner& planner, const WindowProblem& problem) {
  const auto work = std::make_shared<SlidingWindowWork>(planner.kernels(), problem);
  planner.reserve_scratch(work->scratch_bytes());
  return work;
}

}  // namespace hexrun::cpu
