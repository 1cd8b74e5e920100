#include "cpu/depthwise/sliding_window.hpp"

#include "cpu/runtime/cancellation.hpp"

namespace hexrun::cpu {
namespace {

/// A float sum of more taps would drift, so a larger window is cut into parts of at most this many.
constexpr int64_t kMaxPartTaps = 1024;

/// The pixels of such a large window that are summed together.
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

/// An output row is cut into segments of this many pixels, so that no call of a micro-kernel is too
/// long to cancel.
int64_t max_segment_pixels(const WindowProblem& problem) {
  constexpr int64_t kTilePixels = 8;
  const int64_t pixels = kOperationsBetweenPolls / problem.input.shape[kChannel] /
                         std::max<int64_t>(problem.window.taps(), 1);
  return std::max<int64_t>(pixels / kTilePixels, 1) * kTilePixels;
}

/// Returns null if the problem needs the general kernel.
const DepthwiseRow* find_depthwise_kernel(const Kernels& kernels, const WindowProblem& problem) {
  const WindowAxis& axis = problem.window.x;
  if (problem.kind != WindowKind::kWeightedSum || problem.window.taps() > kMaxPartTaps ||
      problem.input.shape[kChannel] < kernels.lanes || axis.dilation != 1) {
    return nullptr;
  }
  for (const DepthwiseRow& row : kernels.depthwise->depthwise) {
    if (axis.size == row.width && axis.stride == row.stride) {
      return &row;
    }
  }
  return nullptr;
}

class SlidingWindowWork : public RowWork {
 public:
  SlidingWindowWork(const Kernels& kernels, const WindowProblem& problem)
      : problem_(problem),
        epilogue_(kernels, problem.epilogue, /*kernel_can_add=*/false),
        general_kernel_(kernels.depthwise->windows[static_cast<size_t>(problem.kind)]),
        depthwise_kernel_(find_depthwise_kernel(kernels, problem)),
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

  Range input_rows(Range rows) const override { return problem_.window.input_rows(rows); }

 private:
  const View& output() const { return problem_.epilogue.output; }

  static Rows pixels_from(const Frame& frame, const View& image, Pixel first) {
    return {frame.data<float>(image) + offset_of(image, first), image.strides[kWidth]};
  }

  void run_segment(const Frame& frame, Pixel start, std::byte* scratch) const {
    const Extent extent{std::min(segment_pixels_, width_ - start.x), output().shape[kChannel]};
    if (depthwise_kernel_ != nullptr) {
      depthwise_kernel_->run(depthwise_args(frame, start, extent.rows));
    } else {
      run_general(frame, start, start.x + extent.rows, scratch);
    }
    poll_cancellation(extent.rows * extent.columns *
                      std::min(problem_.window.taps() + 1, kMaxPartTaps));
    epilogue_.finish(extent, pixels_from(frame, output(), start),
                     pixels_from(frame, problem_.epilogue.residual, start));
  }

  DepthwiseArgs depthwise_args(const Frame& frame, Pixel start, int64_t pixels) const {
    const View& input = problem_.input;
    const int64_t channels = output().shape[kChannel];
    const auto& [y, x] = problem_.window;
    const Range tap_rows = y.taps_within(start.y, {0, input.shape[kHeight]});
    const int64_t first = tap_rows.size() > 0 ? tap_rows.begin : 0;
    return {.pixels = pixels,
            .channels = channels,
            .input = pixels_from(frame, input, {start.image, y.index(start.y, first), 0}),
            .input_width = input.shape[kWidth],
            .input_row_stride = y.dilation * input.strides[kHeight],
            .tap_rows = tap_rows.size(),
            .pad_begin = -x.index(start.x, 0),
            .weights = problem_.weights->taps() + first * x.size * channels,
            .bias = problem_.weights->bias.data(),
            .output = pixels_from(frame, output(), start),
            .clamp = epilogue_.kernel_clamp()};
  }

  /// Each pixel near an edge has its own taps, and so its own call. The rest share one call.
  void run_general(const Frame& frame, Pixel pixel, int64_t end, std::byte* scratch) const {
    const Range inner = problem_.window.x.inner_positions(problem_.input.shape[kWidth], width_);
    while (pixel.x < end) {
      const bool is_inner = pixel.x >= inner.begin && pixel.x < inner.end;
      WindowArgs args =
          window_args(frame, pixel, is_inner ? std::min(inner.end, end) - pixel.x : 1);
      if (args.taps.rows * args.taps.columns > kMaxPartTaps) {
        args.pixels = std::min(args.pixels, kLargeWindowPixels);
        run_large_window(general_kernel_, args, scratch);
      } else {
        general_kernel_.run(args);
      }
      pixel.x += args.pixels;
    }
  }

  WindowArgs window_args(const Frame& frame, Pixel pixel, int64_t pixels) const {
    const View& input = problem_.input;
    const DepthwiseWeights* weights = problem_.weights;
    const auto& [y, x] = problem_.window;
    const Range rows = y.taps_within(pixel.y, {0, input.shape[kHeight]});
    const Range columns = x.taps_within(pixel.x, {0, input.shape[kWidth]});
    const int64_t channels = output().shape[kChannel];
    WindowArgs args{
        .pixels = pixels,
        .channels = channels,
        .taps = {rows.size(), columns.size()},
        .tap_strides = {y.dilation * input.strides[kHeight], x.dilation * input.strides[kWidth]},
        .weights_row_stride = x.size * channels,
        .bias = weights != nullptr ? weights->bias.data() : nullptr,
        .scale = problem_.kind == WindowKind::kSum ? 1 / counted_taps(pixel) : 1,
        .output = pixels_from(frame, output(), pixel),
        .clamp = epilogue_.kernel_clamp(),
    };
    if (rows.size() > 0 && columns.size() > 0) {
      const Pixel first{pixel.image, y.index(pixel.y, rows.begin), x.index(pixel.x, columns.begin)};
      args.input = {pixels_from(frame, input, first).data, x.stride * input.strides[kWidth]};
      if (weights != nullptr) {
        args.weights = weights->taps() + (rows.begin * x.size + columns.begin) * channels;
      }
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
  const DepthwiseRow* depthwise_kernel_;
  int64_t width_;  ///< The width of the output.
  int64_t segment_pixels_;
};

}  // namespace

DepthwiseWeights pack_depthwise_weights(Compiler& compiler, const WeightSource& source) {
  const int64_t channels = source.groups;
  DepthwiseWeights packed{compiler.allocate(HXR_F32, source.layout.taps() * channels),
                          std::vector<float>(channels)};
  const float* from = source.weights.as<float>();
  auto* const begin = static_cast<float*>(packed.storage.get());
  float* to = begin;
  for (const int64_t tap : source.layout.tap_offsets) {
    for (int64_t channel = 0; channel < channels; ++channel) {
      *to++ = from[channel * source.group_stride + tap];
    }
  }
  if (source.bias != nullptr) {
    std::copy_n(source.bias, channels, packed.bias.begin());
  }
  flush_subnormals({begin, to});
  flush_subnormals(packed.bias);
  return packed;
}

RowWorkPointer sliding_window_work(Planner& planner, const WindowProblem& problem) {
  if (problem.window.taps() > kMaxPartTaps) {
    planner.reserve_scratch(kLargeWindowScratchBytes * problem.input.shape[kChannel]);
  }
  return std::make_shared<SlidingWindowWork>(planner.kernels(), problem);
}

}  // namespace hexrun::cpu
