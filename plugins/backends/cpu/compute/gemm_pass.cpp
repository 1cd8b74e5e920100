#include "cpu/compute/gemm_pass.hpp"

#include "cpu/compute/deep_products.hpp"
#include "cpu/compute/packing.hpp"
#include "cpu/compute/pieces.hpp"

namespace hexrun::cpu {
namespace {

using enum GemmProblem::Operand;

/// With this many tasks each, threads finish within a few percent of each other.
constexpr int64_t kTasksPerWorker = 16;

/// Less work than this, a few microseconds, is not worth a task.
constexpr int64_t kTaskMacs = 200'000;

/// Threads that split the columns leave each result in the wrong core for the next layer, which
/// splits the rows. Moving it costs about as much as this many reads of a weight.
constexpr int64_t kCrossingCost = 4;

/// The outputs of one call of the micro-kernel, which the first-level cache holds for the epilogue.
constexpr int64_t kCallFloats = 4096;

/// The pixels, in row-major order, in runs within which every view's rows are evenly spaced.
sdk::LoopNest<3>::Loop run_of(const View& input, const Destination& to) {
  const auto pixels = [](const Axes& list) {
    return Axes{list[kBatch], list[kHeight], list[kWidth]};
  };
  return sdk::LoopNest<3>(
             pixels(to.output.shape),
             {pixels(input.strides), pixels(to.output.strides), pixels(to.residual.strides)})
      .take_innermost();
}

/// Whether each output pixel reads just the input's pixel at its own place.
bool is_pointwise(const GemmProblem& problem) {
  const auto keeps = [&](const WindowAxis& window, ImageAxis axis) {
    return window.size == 1 && window.stride == 1 && window.before == 0 &&
           problem.input.shape[axis] == problem.destination.output.shape[axis];
  };
  return keeps(problem.window.y, kHeight) && keeps(problem.window.x, kWidth);
}

/// A task is a chunk of tiles times a block of panels, within one group.
class GemmPass : public ProductPass {
 public:
  GemmPass(Planner& planner, const GemmProblem& problem)
      : kernels_(planner.kernels()),
        problem_(problem),
        finish_(problem.destination.finish(true)),
        depth_(problem.window.taps() * problem.input.shape[kChannel]),
        columns_(output().shape[kChannel]),
        pixels_(output().size() / columns_),
        tiles_(divide_up(pixels_, kernels_.tile_rows)),
        panels_(num_panels(kernels_, columns_)),
        run_(run_of(is_pointwise(problem) ? problem.input : output(), problem.destination)) {
    if (!is_pointwise(problem)) {
      pieces_.emplace(problem.input, output().shape, problem.window);
    }
    planner.need_scratch(GemmPass::scratch_floats());
    divide_work(planner.cache_bytes() / static_cast<int64_t>(sizeof(float)));
  }

  void run(const Frame& frame) const override {
    sdk::parallel_for(num_tasks(), [&](int64_t index, size_t worker) {
      multiply(frame, task_at(index), task_at(std::min(index + 1, num_tasks() - 1)),
               frame.scratch(worker));
    });
  }

  void run_rows(const Frame& frame, int64_t image, Range rows, size_t worker) const override {
    const int64_t width = output().shape[kWidth];
    const int64_t first = (image * output().shape[kHeight] + rows.begin) * width;
    for (int64_t group = 0; group < problem_.groups.count(); ++group) {
      const Task task{
          problem_.groups.offsets(group), {first, first + rows.size() * width}, {0, columns_}};
      multiply(frame, task, task, frame.scratch(worker));
    }
  }

  void run_pixels(const Frame& frame, Range pixels, Range columns, float* scratch) const override {
    const Task task{{}, pixels, columns};
    multiply(frame, task, task, scratch);
  }

  int64_t scratch_floats() const override {
    return pieces_ ? pieces_->scratch_floats(kMostPiecedRows) : 0;
  }

  Range rows_read(Range rows) const override { return problem_.window.rows_read(rows); }

  int64_t weight_bytes() const override {
    return problem_.groups.count() * depth_ * columns_ * static_cast<int64_t>(sizeof(float));
  }

 private:
  struct Task {
    sdk::LoopNest<5>::Offsets at;
    Range pixels;
    Range columns;
  };

  const View& output() const { return problem_.destination.output; }
  int64_t num_tasks() const { return problem_.groups.count() * chunks_ * blocks_; }

  // A task's weights, which each of its tiles reads again, and the next task's share the cache with
  // the inputs. Threads take neighbouring tasks, so whichever operand is larger is split between
  // them, and read only once.
  void divide_work(int64_t cache_floats) {
    const int64_t panel_floats = std::max<int64_t>(depth_, 1) * kernels_.panel_width;
    const int64_t input_floats = problem_.input.size();
    const int64_t crossing = num_workers() > 1 ? kCrossingCost * output().size() : 0;
    weights_outermost_ = panels_ * panel_floats > input_floats + crossing;
    blocks_ = divide_up(panels_, std::max<int64_t>(cache_floats / 4 / panel_floats, 1));
    chunks_ = blocks_ > 1 && !weights_outermost_ ? divide_up(input_floats, cache_floats / 6) : 1;

    const int64_t worthwhile = pixels_ * panels_ * panel_floats / kTaskMacs;
    const int64_t per_group = divide_up(num_workers() * kTasksPerWorker, problem_.groups.count());
    const int64_t wanted = num_workers() > 1 ? std::min(per_group, worthwhile) : 1;
    if (weights_outermost_) {
      blocks_ = std::clamp(wanted, blocks_, panels_);
    }
    chunks_ = std::min(std::max(chunks_, divide_up(wanted, blocks_)), tiles_);
  }

  Task task_at(int64_t index) const {
    const int64_t within = index % (chunks_ * blocks_);
    const Range tiles =
        part_of(tiles_, weights_outermost_ ? within % chunks_ : within / blocks_, chunks_);
    const Range panels =
        part_of(panels_, weights_outermost_ ? within / chunks_ : within % blocks_, blocks_);
    return {problem_.groups.offsets(index / (chunks_ * blocks_)),
            {tiles.begin * pixels_ / tiles_, tiles.end * pixels_ / tiles_},
            {panels.begin * kernels_.panel_width,
             std::min(panels.end * kernels_.panel_width, columns_)}};
  }

  const float* weights_of(const Frame& frame, const Task& task) const {
    const float* all = problem_.computed_weights ? frame[*problem_.computed_weights]
                                                 : problem_.packed->weights.get();
    return all + task.at[kWeights] + task.columns.begin * depth_;
  }

  /// All but the rows.
  GemmBlock block_of(const Frame& frame, const Task& task) const {
    return {.depth = depth_,
            .weights = weights_of(frame, task),
            .panel_stride = depth_ * kernels_.panel_width,
            .terms = problem_.terms(kernels_, frame, task.at[kBias] + task.columns.begin),
            .bounds = finish_.kernel_bounds()};
  }

  /// The hardware finds these streams too late. Of the residual, the input and the output, this is
  /// the one that would be waited for longest.
  Lookahead next_rows(const GemmBlock& block, ConstRows residual) const {
    const bool has_residual = problem_.destination.has_residual;
    const bool reads_more = !has_residual && !pieces_ && depth_ >= block.extent.columns;
    const ConstRows written = has_residual ? residual : block.output;
    const ConstRows rows = reads_more ? block.input : written;
    const int64_t used = reads_more ? depth_ : block.extent.columns;
    if (rows.stride < used || rows.stride > 2 * used) {
      return no_lookahead(rows.data);
    }
    const int64_t floats = block.extent.rows * rows.stride;
    return look_ahead(kernels_, block.extent, depth_, rows.data + floats, floats);
  }

  /// The fetch of the next task's weights is spread over this one's tiles. Without it, the first
  /// tile of each block would wait for main memory while the others leave it idle.
  void multiply(const Frame& frame, const Task& task, const Task& next, float* scratch) const {
    const Destination& to = problem_.destination;
    GemmBlock block = block_of(frame, task);
    Lookahead ahead = no_lookahead(block.weights);
    const bool changes_weights = weights_of(frame, next) != block.weights;
    if (changes_weights && task.pixels.size() > kernels_.tile_rows) {
      ahead = look_ahead(kernels_, {task.pixels.size(), task.columns.size()}, depth_,
                         weights_of(frame, next), depth_ * next.columns.size());
    }
    const int64_t most =
        kernels_.tile_rows *
        std::clamp<int64_t>(kCallFloats / (kernels_.tile_rows * task.columns.size()), 1,
                            kMostPiecedRows / kernels_.tile_rows);
    const int64_t width = to.output.shape[kWidth];
    const int64_t height = to.output.shape[kHeight];
    for (int64_t first = task.pixels.begin; first < task.pixels.end; first += block.extent.rows) {
      const int64_t left = std::min(task.pixels.end - first, run_.count - first % run_.count);
      const int64_t tiles = divide_up(left, kernels_.tile_rows);
      const Pixel pixel{first / width / height, first / width % height, first % width};
      const auto at = [&](const View& view, GemmProblem::Operand operand) {
        return frame[view] + task.at[operand] + offset_of(view, pixel);
      };
      const ConstRows residual{at(to.residual, kResidual) + task.columns.begin, run_.steps[2]};
      block.extent = {std::min(left, left * (most / kernels_.tile_rows) / tiles),
                      task.columns.size()};
      block.output = {at(to.output, kOutput) + task.columns.begin, run_.steps[1]};
      block.residual = finish_.kernel_adds_residual() ? residual : ConstRows();
      if (pieces_) {
        pieces_->locate(frame[problem_.input] + task.at[kInput], pixel, scratch, block);
      } else {
        block.input = {at(problem_.input, kInput), run_.steps[0]};
      }
      ahead = changes_weights ? ahead : next_rows(block, residual);
      multiply_block(kernels_, problem_.word(), block, ahead);
      finish_.apply(kernels_, block.extent, block.output, residual);
    }
  }

  const Kernels& kernels_;
  GemmProblem problem_;
  Finish finish_;
  int64_t depth_;
  int64_t columns_;
  int64_t pixels_;
  int64_t tiles_;
  int64_t panels_;
  sdk::LoopNest<3>::Loop run_;
  std::optional<Pieces> pieces_;

  int64_t blocks_ = 1;
  int64_t chunks_ = 1;
  bool weights_outermost_ = false;
};

}  // namespace

const char* GemmProblem::kernel_name() const {
  return is_integer(word()) ? "int8 gemm" : (word() == Word::kHalves ? "fp16 gemm" : "gemm");
}

ColumnTerms GemmProblem::terms(const Kernels& kernels, const Frame& frame, int64_t first) const {
  ColumnTerms made{packed != nullptr ? packed->bias.data() + first : nullptr};
  if (input_bytes) {
    const Quantization bytes = input_bytes->read(frame);
    made.scales = packed->scales.data() + first;
    made.scale = bytes.scale;
    if (word() == Word::kQuad) {
      made.weight_totals = packed->totals.data() + first;
      made.input_zero = bytes.zero - kernels.quads.flip;
    }
  }
  return made;
}

std::vector<View> GemmProblem::other_operands() const {
  if (input_bytes) {
    return {input_bytes->scale, input_bytes->zero};
  }
  return computed_weights ? std::vector{*computed_weights} : std::vector<View>();
}

std::shared_ptr<const ProductPass> gemm_pass(Planner& planner, const GemmProblem& problem) {
  return std::make_shared<GemmPass>(planner, problem);
}

}  // namespace hexrun::cpu
