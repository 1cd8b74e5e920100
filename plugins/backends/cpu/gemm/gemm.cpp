#include "cpu/gemm/gemm.hpp"

#include "cpu/gemm/prefetch.hpp"
#include "cpu/gemm/run.hpp"

namespace hexrun::cpu {
namespace {

/// The elements of C in one call of the micro-kernel. The first-level cache holds them for the rest
/// of the epilogue.
constexpr int64_t kResultsPerCall = 4096;

/// Whether each output pixel reads just the input pixel at its own place.
bool is_pointwise(const GemmProblem& problem) {
  const auto keeps = [&](const WindowAxis& window, ImageAxis axis) {
    return window.size == 1 && window.stride == 1 && window.before == 0 &&
           problem.input.shape[axis] == problem.epilogue.output.shape[axis];
  };
  return keeps(problem.window.y, kHeight) && keeps(problem.window.x, kWidth);
}

GemmShape gemm_shape_of(const GemmProblem& problem) {
  const View& output = problem.epilogue.output;
  return {.m = output.size() / output.shape[kChannel],
          .n = output.shape[kChannel],
          .k = problem.window.taps() * problem.input.shape[kChannel],
          .groups = problem.groups.count(),
          .input_bytes = problem.input.size() * element_bytes(problem.kernel->input_type)};
}

}  // namespace

const char* GemmProblem::profile_name() const {
  if (kernel->is_integer()) {
    return "int8 gemm";
  }
  return kernel->input_type == HXR_F16 ? "fp16 gemm" : "gemm";
}

OutputStage GemmProblem::output_stage(const Frame& frame, int64_t first) const {
  if (constant_weights == nullptr) {
    return {};
  }
  OutputStage stage{.bias = constant_weights->bias.data() + first};
  if (input_quantization) {
    const ByteQuantization quantization = input_quantization->read(frame);
    stage.weight_scales = constant_weights->scales.data() + first;
    stage.input_scale = quantization.scale;
    if (size_of(kernel->input_type) == 1) {
      stage.weight_sums = constant_weights->sums.data() + first;
      stage.bounds = constant_weights->bounds;
      stage.input_zero_point = quantization.zero - (kernel->input_type == HXR_I8 ? kSignFlip : 0);
    }
  }
  return stage;
}

std::vector<View> GemmProblem::other_operands() const {
  if (input_quantization) {
    return input_quantization->views();
  }
  return computed_weights ? std::vector{*computed_weights} : std::vector<View>();
}

BlockedGemm::BlockedGemm(Planner& planner, const GemmProblem& problem)
    : problem_(problem),
      kernel_(*problem.kernel),
      epilogue_(planner.kernels(), problem.epilogue,
                {.adds = true, .requantizes = kernel_.is_integer()}),
      shape_(gemm_shape_of(problem)),
      blocking_(kernel_, shape_, planner.machine().l2_bytes, num_threads()),
      run_(longest_run(problem)) {
  assert(planner.dtype(problem.input) == kernel_.input_type);
  if (!is_pointwise(problem)) {
    indirection_.emplace(problem.input, kernel_.input_type, output().shape, problem.window,
                         !kernel_.packs_by_tap);
  }
  planner.reserve_scratch(scratch_bytes());
}

BlockedGemm::PixelRun BlockedGemm::longest_run(const GemmProblem& problem) {
  const auto pixel_axes = [](const Axes& list) {
    return Axes{list[kBatch], list[kHeight], list[kWidth]};
  };
  const View& output = problem.epilogue.output;
  // An indirection buffer reaches any pixel, so the input's strides then end no run.
  const View& input = is_pointwise(problem) ? problem.input : output;
  sdk::LoopNest<3> pixels(pixel_axes(output.shape),
                          {pixel_axes(input.strides), pixel_axes(output.strides),
                           pixel_axes(problem.epilogue.residual.strides)});
  const auto run = pixels.take_innermost();
  return {run.count, run.steps[0], run.steps[1], run.steps[2]};
}

void BlockedGemm::run(const Frame& frame) const {
  const int64_t tasks = blocking_.num_tasks();
  sdk::parallel_for(tasks, [&](int64_t index, size_t thread) {
    run_task(frame, blocking_.task(index), blocking_.task(std::min(index + 1, tasks - 1)),
             frame.scratch(thread));
  });
}

void BlockedGemm::run_rows(const Frame& frame, int64_t image, Range rows, size_t thread) const {
  const int64_t width = output().shape[kWidth];
  const int64_t first = (image * output().shape[kHeight] + rows.begin) * width;
  for (int64_t group = 0; group < shape_.groups; ++group) {
    const GemmTask task{group, {first, first + rows.size() * width}, {0, shape_.n}};
    run_task(frame, task, task, frame.scratch(thread));
  }
}

void BlockedGemm::run_pixels(const Frame& frame, Range pixels, Range columns,
                             std::byte* scratch) const {
  const GemmTask task{0, pixels, columns};
  run_task(frame, task, task, scratch);
}

int64_t BlockedGemm::weight_bytes() const {
  return shape_.groups * shape_.k * shape_.n * element_bytes(kernel_.weight_type);
}

int64_t BlockedGemm::indirection_bytes() const {
  return indirection_ ? round_up(indirection_->scratch_bytes(kMaxRowsPerCall), kThreadAlignment)
                      : 0;
}

int64_t BlockedGemm::scratch_bytes() const {
  const int64_t results =
      epilogue_.quantizes() ? std::max(kResultsPerCall, kernel_.mr * shape_.n) : 0;
  return indirection_bytes() + results * element_bytes(HXR_F32);
}

Pixel BlockedGemm::pixel_at(int64_t index) const {
  const int64_t width = output().shape[kWidth];
  const int64_t height = output().shape[kHeight];
  return {index / width / height, index / width % height, index % width};
}

void BlockedGemm::point_to_rows(ConstPointer input, Pixel first, std::byte* scratch,
                                GemmArgs& args) const {
  if (indirection_) {
    indirection_->build(input, first, scratch, args);
  } else {
    args.a = {(input + offset_of(problem_.input, first)).address(), run_.input_stride};
  }
}

ConstPointer BlockedGemm::weights_of(const Frame& frame, const Offsets& group,
                                     Range columns) const {
  const ConstPointer panels = problem_.computed_weights
                                  ? ConstPointer(frame.pointer(*problem_.computed_weights))
                                  : problem_.constant_weights->panels();
  return panels + (group[GemmProblem::kWeights] + columns.begin * shape_.k);
}

// Of the residual, A and C, this prefetches the one that the next call would wait for longest.
Prefetch BlockedGemm::prefetch_next_rows(const GemmArgs& args, ConstRows residual) const {
  ConstPointer first(args.c.data, HXR_F32);
  int64_t stride = args.c.stride;
  int64_t length = args.n;
  if (problem_.epilogue.has_residual) {
    first = residual.data;
    stride = residual.stride;
  } else if (!indirection_ &&
             (problem_.epilogue.quantization ||
              shape_.k * element_bytes(kernel_.input_type) >= args.n * element_bytes(HXR_F32))) {
    first = {args.a.data, kernel_.input_type};
    stride = args.a.stride;
    length = shape_.k;
  }
  if (problem_.epilogue.quantization && first.address() == args.c.data) {
    return no_prefetch(first.address());
  }
  // A prefetch runs straight through memory, so it suits only rows with small gaps between them.
  if (stride < length || stride > 2 * length) {
    return no_prefetch(first.address());
  }
  const int64_t count = args.m * stride;
  return spread_prefetch(kernel_, {args.m, args.n}, shape_.k, first + count, count);
}

// If the next task has other weights, this task prefetches those. Otherwise it prefetches its own
// next rows.
void BlockedGemm::run_task(const Frame& frame, const GemmTask& task, const GemmTask& next,
                           std::byte* scratch) const {
  const Offsets group = problem_.groups.offsets(task.group);
  const ConstPointer weights = weights_of(frame, group, task.columns);
  const ConstPointer next_weights = weights_of(
      frame, next.group == task.group ? group : problem_.groups.offsets(next.group), next.columns);
  const bool changes_weights = next_weights != weights;
  Prefetch prefetch = no_prefetch(weights.address());
  if (changes_weights && task.rows.size() > kernel_.mr) {
    prefetch = spread_prefetch(kernel_, {task.rows.size(), task.columns.size()}, shape_.k,
                               next_weights, shape_.k * next.columns.size());
  }

  const View& residuals = problem_.epilogue.residual;
  const ConstPointer input = frame.pointer(problem_.input) + group[GemmProblem::kInput];
  const Pointer c = frame.pointer(output()) + (group[GemmProblem::kOutput] + task.columns.begin);
  const Pointer addend =
      frame.pointer(residuals) + (group[GemmProblem::kResidual] + task.columns.begin);
  const Rows buffer{reinterpret_cast<float*>(scratch + indirection_bytes()), task.columns.size()};
  GemmArgs args{
      .n = task.columns.size(),
      .k = shape_.k,
      .b = weights.address(),
      .panel_stride = shape_.k * kernel_.nr,
      .requantization = epilogue_.kernel_requantization(),
      .output_stage = problem_.output_stage(frame, group[GemmProblem::kBias] + task.columns.begin),
      .clamp = epilogue_.kernel_clamp()};
  const int64_t tiles_per_call =
      std::clamp<int64_t>(kResultsPerCall / (kernel_.mr * args.n), 1, kMaxRowsPerCall / kernel_.mr);
  for (int64_t first = task.rows.begin; first < task.rows.end; first += args.m) {
    const int64_t left = std::min(task.rows.end - first, run_.length - first % run_.length);
    const Pixel pixel = pixel_at(first);
    const RowsOf<void> target{(c + offset_of(output(), pixel)).address(), run_.output_stride};
    const RowsOf<void> terms{(addend + offset_of(residuals, pixel)).address(),
                             run_.residual_stride};
    const ConstRows residual{static_cast<const float*>(terms.data), terms.stride};
    const Rows results = epilogue_.tile_for(target, buffer);
    args.m = std::min(left, left * tiles_per_call / divide_up(left, kernel_.mr));
    args.c = {results.data, results.stride};
    args.residual = epilogue_.kernel_adds_residual() ? residual : ConstRows();
    point_to_rows(input, pixel, scratch, args);
    if (!changes_weights) {
      prefetch = prefetch_next_rows(args, residual);
    }
    run_gemm(kernel_, args, prefetch);
    epilogue_.finish({args.m, args.n}, results, terms, target);
  }
}

}  // namespace hexrun::cpu
