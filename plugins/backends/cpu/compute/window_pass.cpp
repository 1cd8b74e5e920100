#include "cpu/compute/window_pass.hpp"

#include "cpu/compute/blocks.hpp"

namespace hexrun::cpu {
namespace {

const DepthwiseKernel* sliding_kernel(const Kernels& kernels, const WindowProblem& problem) {
  const WindowAxis& axis = problem.window.x;
  for (const DepthwiseKernel& kernel : kernels.depthwise) {
    if (problem.kind == WindowKind::kWeightedSum &&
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
        sliding_(sliding_kernel(kernels, problem)) {}

  void run(const Frame& frame) const override {
    const Axes& shape = problem_.destination.output.shape;
    const int64_t per_task = kTaskElements / 2 / (shape[kWidth] * shape[kChannel]);
    parallel_for_ranges(shape[kBatch] * shape[kHeight], per_task, [&](Range rows, size_t) {
      for (int64_t row = rows.begin; row < rows.end; ++row) {
        run_row(frame, {row / shape[kHeight], row % shape[kHeight], 0});
      }
    });
  }

  void run_rows(const Frame& frame, int64_t image, Range rows, size_t /*worker*/) const override {
    for (int64_t y = rows.begin; y < rows.end; ++y) {
      run_row(frame, {image, y, 0});
    }
  }

  Range rows_read(Range rows) const override { return problem_.window.rows_read(rows); }

 private:
  DepthwiseRow row_at(const Frame& frame, Pixel start) const {
    const View& input = problem_.input;
    const View& output = problem_.destination.output;
    const auto& [y, x] = problem_.window;
    const Range down = y.taps_within(start.y, {0, input.shape[kHeight]});
    const int64_t first = down.size() > 0 ? down.begin : 0;
    return {.pixels = output.shape[kWidth],
            .channels = output.shape[kChannel],
            .input = {frame[input] + offset_of(input, {start.image, y.index(start.y, first), 0}),
                      input.strides[kWidth]},
            .input_width = input.shape[kWidth],
            .input_row_step = y.dilation * input.strides[kHeight],
            .taps_down = down.size(),
            .before = x.before,
            .weights = problem_.weights->weights.get() + first * x.size * output.shape[kChannel],
            .bias = problem_.weights->bias.data(),
            .output = {frame[output] + offset_of(output, start), output.strides[kWidth]},
            .bounds = finish_.kernel_bounds()};
  }

  /// For the general kernel, pixels near the edges each have their own taps, and the rest are a
  /// run.
  void run_row(const Frame& frame, Pixel start) const {
    const Destination& to = problem_.destination;
    const int64_t width = to.output.shape[kWidth];
    const Range inner = problem_.window.x.inner_positions(problem_.input.shape[kWidth], width);
    if (sliding_ != nullptr) {
      sliding_->run(row_at(frame, start));
    }
    for (Pixel pixel = start; sliding_ == nullptr && pixel.x < width;) {
      const int64_t count = pixel.x == inner.begin ? std::max<int64_t>(inner.size(), 1) : 1;
      kernels_.window(run_at(frame, pixel, count));
      pixel.x += count;
    }
    finish_.apply(
        kernels_, {width, to.output.shape[kChannel]},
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
};

}  // namespace

RowPassPointer window_pass(const Kernels& kernels, const WindowProblem& problem) {
  return std::make_shared<WindowPass>(kernels, problem);
}

}  // namespace hexrun::cpu
