#include "cpu/compute/window_pass.hpp"

#include "cpu/compute/blocks.hpp"

namespace hexrun::cpu {
namespace {

/// A float sum of more taps would drift, so a larger window is cut into parts of at most this many.
constexpr int64_t kMostTaps = 1024;

/// The pixels of such a window that are summed together.
constexpr int64_t kLargeWindowPixels = 4;

/// The scratch memory for large windows, in floats for each channel: a bias of 0, and for each
/// pixel a part's result and a double.
constexpr int64_t kLargeWindowFloats = 1 + 3 * kLargeWindowPixels;

/// Does what `Kernels::window` does, for a few pixels, and combines the parts in doubles.
void run_in_parts(const Kernels& kernels, const WindowRun& run, float* scratch) {
  const int64_t count = run.pixels * run.channels;
  const bool is_max = run.kind == WindowKind::kMax;
  auto* totals = reinterpret_cast<double*>(scratch);
  float* results = scratch + 2 * count;
  std::fill_n(totals, count, is_max ? -kInfinity : 0);
  std::fill_n(results + count, run.channels, 0);
  WindowRun part = run;
  part.bias = results + count;
  part.scale = 1;
  part.output = {results, run.channels};
  part.bounds = {};
  const int64_t rows = std::max<int64_t>(kMostTaps / run.taps.columns, 1);
  for (int64_t y = 0; y < run.taps.rows; y += rows) {
    for (int64_t x = 0; x < run.taps.columns; x += kMostTaps) {
      part.taps = {std::min(rows, run.taps.rows - y), std::min(kMostTaps, run.taps.columns - x)};
      part.input.data = run.input.data + y * run.tap_steps.rows + x * run.tap_steps.columns;
      if (run.weights != nullptr) {
        part.weights = run.weights + y * run.weights_row_stride + x * run.channels;
      }
      kernels.window(part);
      for (int64_t i = 0; i < count; ++i) {
        totals[i] = is_max ? std::max<double>(totals[i], results[i]) : totals[i] + results[i];
      }
      pace(count * kMostTaps);
    }
  }
  for (int64_t pixel = 0; pixel < run.pixels; ++pixel) {
    for (int64_t channel = 0; channel < run.channels; ++channel) {
      const double total = *totals++ * run.scale + (run.bias != nullptr ? run.bias[channel] : 0);
      run.output.data[pixel * run.output.stride + channel] =
          std::min(std::max(static_cast<float>(total), run.bounds.low), run.bounds.high);
    }
  }
}

/// A row is cut into stretches of this many pixels, so that no call of a micro-kernel is long.
int64_t longest_stretch(const WindowProblem& problem) {
  constexpr int64_t kTilePixels = 8;
  const int64_t pixels =
      kPaceOperations / problem.input.shape[kChannel] / std::max<int64_t>(problem.window.taps(), 1);
  return std::max<int64_t>(pixels / kTilePixels, 1) * kTilePixels;
}

const DepthwiseKernel* sliding_kernel(const Kernels& kernels, const WindowProblem& problem) {
  const WindowAxis& axis = problem.window.x;
  for (const DepthwiseKernel& kernel : kernels.depthwise) {
    if (problem.kind == WindowKind::kWeightedSum && problem.window.taps() <= kMostTaps &&
        problem.input.shape[kChannel] >= kernels.lanes && axis.dilation == 1 &&
        axis.size == kernel.width && axis.stride == kernel.stride) {
      return &kernel;
    }
  }
  return nullptr;
}

class WindowPass : public RowPass {
 public:
  WindowPass(const Kernels& kernels, const WindowProblem& problem)
      : kernels_(kernels),
        problem_(problem),
        finish_(problem.destination.finish(false)),
        sliding_(sliding_kernel(kernels, problem)),
        width_(problem.destination.output.shape[kWidth]),
        stretch_(std::min(longest_stretch(problem), width_)) {}

  void run(const Frame& frame) const override {
    const Axes& shape = problem_.destination.output.shape;
    const int64_t stretches = divide_up(width_, stretch_);
    const int64_t per_task = kTaskElements / 2 / (stretch_ * shape[kChannel]);
    const auto run_some = [&](Range some, size_t worker) {
      for (int64_t index = some.begin; index < some.end; ++index) {
        const int64_t row = index / stretches;
        run_stretch(frame,
                    {row / shape[kHeight], row % shape[kHeight], index % stretches * stretch_},
                    frame.scratch(worker));
      }
    };
    parallel_for_ranges(shape[kBatch] * shape[kHeight] * stretches, per_task, run_some);
  }

  void run_rows(const Frame& frame, int64_t image, Range rows, size_t worker) const override {
    for (int64_t y = rows.begin; y < rows.end; ++y) {
      for (int64_t x = 0; x < width_; x += stretch_) {
        run_stretch(frame, {image, y, x}, frame.scratch(worker));
      }
    }
  }

  Range rows_read(Range rows) const override { return problem_.window.rows_read(rows); }

 private:
  DepthwiseRow row_at(const Frame& frame, Pixel start, int64_t pixels) const {
    const View& input = problem_.input;
    const View& output = problem_.destination.output;
    const auto& [y, x] = problem_.window;
    const Range down = y.taps_within(start.y, {0, input.shape[kHeight]});
    const int64_t first = down.size() > 0 ? down.begin : 0;
    return {.pixels = pixels,
            .channels = output.shape[kChannel],
            .input = {frame[input] + offset_of(input, {start.image, y.index(start.y, first), 0}),
                      input.strides[kWidth]},
            .input_width = input.shape[kWidth],
            .input_row_step = y.dilation * input.strides[kHeight],
            .taps_down = down.size(),
            .before = -x.index(start.x, 0),
            .weights = problem_.weights->weights.get() + first * x.size * output.shape[kChannel],
            .bias = problem_.weights->bias.data(),
            .output = {frame[output] + offset_of(output, start), output.strides[kWidth]},
            .bounds = finish_.kernel_bounds()};
  }

  /// For the general kernel, pixels near the edges each have their own taps, and the rest are a
  /// run.
  void slide(const Frame& frame, Pixel pixel, int64_t end, float* scratch) const {
    const Range inner = problem_.window.x.inner_positions(problem_.input.shape[kWidth], width_);
    while (pixel.x < end) {
      const bool is_inner = pixel.x >= inner.begin && pixel.x < inner.end;
      WindowRun run = run_at(frame, pixel, is_inner ? std::min(inner.end, end) - pixel.x : 1);
      if (run.taps.rows * run.taps.columns > kMostTaps) {
        run.pixels = std::min(run.pixels, kLargeWindowPixels);
        run_in_parts(kernels_, run, scratch);
      } else {
        kernels_.window(run);
      }
      pixel.x += run.pixels;
    }
  }

  void run_stretch(const Frame& frame, Pixel start, float* scratch) const {
    const Destination& to = problem_.destination;
    const Extent extent{std::min(stretch_, width_ - start.x), to.output.shape[kChannel]};
    if (sliding_ != nullptr) {
      sliding_->run(row_at(frame, start, extent.rows));
    } else {
      slide(frame, start, start.x + extent.rows, scratch);
    }
    pace(extent.rows * extent.columns * std::min(problem_.window.taps() + 1, kMostTaps));
    finish_.apply(
        kernels_, extent,
        {frame[to.output] + offset_of(to.output, start), to.output.strides[kWidth]},
        {frame[to.residual] + offset_of(to.residual, start), to.residual.strides[kWidth]});
  }

  WindowRun run_at(const Frame& frame, Pixel pixel, int64_t count) const {
    const View& input = problem_.input;
    const View& output = problem_.destination.output;
    const auto& [y, x] = problem_.window;
    const Range down = y.taps_within(pixel.y, {0, input.shape[kHeight]});
    const Range across = x.taps_within(pixel.x, {0, input.shape[kWidth]});
    const int64_t channels = output.shape[kChannel];
    WindowRun run{
        .kind = problem_.kind,
        .pixels = count,
        .channels = channels,
        .taps = {down.size(), across.size()},
        .tap_steps = {y.dilation * input.strides[kHeight], x.dilation * input.strides[kWidth]},
        .weights_row_stride = x.size * channels,
        .bias = problem_.weights != nullptr ? problem_.weights->bias.data() : nullptr,
        .scale = problem_.kind == WindowKind::kSum ? 1 / divisor(pixel) : 1,
        .output = {frame[output] + offset_of(output, pixel), output.strides[kWidth]},
        .bounds = finish_.kernel_bounds(),
    };
    if (down.size() > 0 && across.size() > 0) {
      const Pixel first{pixel.image, y.index(pixel.y, down.begin), x.index(pixel.x, across.begin)};
      run.input = {frame[input] + offset_of(input, first), x.stride * input.strides[kWidth]};
      if (problem_.weights != nullptr) {
        run.weights =
            problem_.weights->weights.get() + (down.begin * x.size + across.begin) * channels;
      }
    }
    return run;
  }

  float divisor(Pixel pixel) const {
    const auto taps = [&](const WindowAxis& axis, int64_t position, int64_t extent) {
      const Range counted =
          problem_.count_pads ? Range{-axis.before, extent + axis.after} : Range{0, extent};
      return static_cast<float>(axis.taps_within(position, counted).size());
    };
    return taps(problem_.window.y, pixel.y, problem_.input.shape[kHeight]) *
           taps(problem_.window.x, pixel.x, problem_.input.shape[kWidth]);
  }

  const Kernels& kernels_;
  WindowProblem problem_;
  Finish finish_;
  const DepthwiseKernel* sliding_;
  int64_t width_;  ///< Of the output.
  int64_t stretch_;
};

}  // namespace

RowPassPointer window_pass(Planner& planner, const WindowProblem& problem) {
  if (problem.window.taps() > kMostTaps) {
    planner.need_scratch(kLargeWindowFloats * problem.input.shape[kChannel]);
  }
  return std::make_shared<WindowPass>(planner.kernels(), problem);
}

}  // namespace hexrun::cpu
