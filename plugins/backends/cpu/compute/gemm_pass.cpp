#include "cpu/compute/gemm_pass.hpp"

#include "cpu/compute/packing.hpp"
#include "cpu/compute/tile_inputs.hpp"

namespace hexrun::cpu {
namespace {

using base::divide_up;
using enum GemmProblem::Operand;

/// A task's weights, which each of its tiles reads again. They and the next task's share the
/// second-level cache with the inputs.
constexpr int64_t kBlockFloats = 32768;

/// A task's inputs, where several tasks read the same ones in turn.
constexpr int64_t kChunkFloats = 32768;

/// With this many tasks each, threads finish within a few percent of each other.
constexpr int64_t kTasksPerWorker = 16;

/// Less work than this, a few microseconds, is not worth a task.
constexpr int64_t kTaskMacs = 200'000;

/// The pixels, in row-major order, in runs whose outputs are evenly spaced, and each run in tiles
/// of nearly equal size: a tile of 5 rows is as efficient as one of 6, but one of 1 is not.
class Tiling {
 public:
  Tiling(const Destination& to, int64_t tile_rows) {
    const auto pixels = [](const View& image) {
      return Axes{image.strides[kBatch], image.strides[kHeight], image.strides[kWidth]};
    };
    const Axes& shape = to.output.shape;
    sdk::LoopNest<2> loops(Axes{shape[kBatch], shape[kHeight], shape[kWidth]},
                           {pixels(to.output), pixels(to.residual)});
    run_ = loops.take_innermost();
    runs_ = loops.count();
    tiles_per_run_ = divide_up(run_.count, tile_rows);
    rows_ = run_.count / tiles_per_run_;
    longer_tiles_ = run_.count % tiles_per_run_;
  }

  int64_t count() const { return runs_ * tiles_per_run_; }
  int64_t pixels() const { return runs_ * run_.count; }
  int64_t output_stride() const { return run_.steps[0]; }
  int64_t residual_stride() const { return run_.steps[1]; }
  int64_t rows(int64_t tile) const {
    return rows_ + (tile % tiles_per_run_ < longer_tiles_ ? 1 : 0);
  }

  int64_t first_pixel(int64_t tile) const {
    const int64_t within = tile % tiles_per_run_;
    return tile / tiles_per_run_ * run_.count + within * rows_ + std::min(within, longer_tiles_);
  }

 private:
  sdk::LoopNest<2>::Loop run_;
  int64_t runs_;
  int64_t tiles_per_run_;
  int64_t rows_;
  int64_t longer_tiles_;
};

/// A task is a chunk of tiles times a block of panels, within one group.
class GemmPass {
 public:
  GemmPass(const Kernels& kernels, GemmProblem problem)
      : kernels_(kernels),
        problem_(std::move(problem)),
        finish_(problem_.destination.finish(true)),
        tiling_(problem_.destination, kernels.tile_rows),
        inputs_(problem_.input, problem_.destination.output.shape, problem_.window,
                kernels.tile_rows),
        depth_(problem_.window.taps() * problem_.input.shape[kChannel]),
        columns_(problem_.destination.output.shape[kChannel]),
        panels_(num_panels(kernels, columns_)) {
    divide_work();
  }

  void operator()(const Frame& frame) {
    sdk::parallel_for(num_tasks(),
                      [&](int64_t index, size_t worker) { run(frame, index, worker); });
  }

 private:
  struct Task {
    sdk::LoopNest<5>::Offsets at;
    Range tiles;
    Range columns;
  };

  int64_t num_tasks() const { return problem_.groups.count() * chunks_ * blocks_; }

  // Threads take neighbouring tasks, so whichever operand is larger is split between them, and read
  // only once.
  void divide_work() {
    const int64_t panel_floats = std::max<int64_t>(depth_, 1) * kernels_.panel_width;
    const int64_t input_floats = problem_.input.size();
    weights_outermost_ = panels_ * panel_floats > input_floats;
    blocks_ = divide_up(panels_, std::max<int64_t>(kBlockFloats / panel_floats, 1));
    chunks_ = blocks_ > 1 && !weights_outermost_ ? divide_up(input_floats, kChunkFloats) : 1;

    const auto workers = static_cast<int64_t>(sdk::host->num_workers());
    const int64_t worthwhile = tiling_.pixels() * panels_ * panel_floats / kTaskMacs;
    const int64_t wanted =
        workers > 1
            ? std::min(divide_up(workers * kTasksPerWorker, problem_.groups.count()), worthwhile)
            : 1;
    if (weights_outermost_) {
      blocks_ = std::clamp(wanted, blocks_, panels_);
    }
    chunks_ = std::min(std::max(chunks_, divide_up(wanted, blocks_)), tiling_.count());
  }

  Task task_at(int64_t index) const {
    const int64_t within = index % (chunks_ * blocks_);
    const int64_t chunk = weights_outermost_ ? within % chunks_ : within / blocks_;
    const int64_t block = weights_outermost_ ? within / chunks_ : within % blocks_;
    const auto first_column = [&](int64_t of) {
      return std::min(of * panels_ / blocks_ * kernels_.panel_width, columns_);
    };
    return {problem_.groups.offsets(index / (chunks_ * blocks_)),
            {chunk * tiling_.count() / chunks_, (chunk + 1) * tiling_.count() / chunks_},
            {first_column(block), first_column(block + 1)}};
  }

  const float* weights_of(const Frame& frame, const Task& task) const {
    const float* all =
        problem_.computed_weights ? frame[*problem_.computed_weights] : problem_.weights;
    return all + task.at[kWeights] + task.columns.begin * depth_;
  }

  /// Spreads the fetch of the next task's weights over this one's tiles. Without it, the first tile
  /// of each block would wait for main memory while the others leave it idle.
  void aim_prefetch(const Frame& frame, int64_t index, const Task& task, GemmTile& tile) const {
    const Task next = task_at(std::min(index + 1, num_tasks() - 1));
    const float* weights = weights_of(frame, next);
    const auto row_bytes = static_cast<int64_t>(kernels_.panel_width * sizeof(float));
    const bool worthwhile = weights != tile.weights && task.tiles.size() > 1;
    tile.prefetch = reinterpret_cast<const char*>(weights);
    tile.prefetch_step = worthwhile ? divide_up(row_bytes, task.tiles.size()) : 0;
  }

  void run(const Frame& frame, int64_t index, size_t worker) {
    const Task task = task_at(index);
    const Destination& to = problem_.destination;
    const float* images = frame[problem_.input] + task.at[kInput];
    float* outputs = frame[to.output] + task.at[kOutput] + task.columns.begin;
    const float* residuals = frame[to.residual] + task.at[kResidual] + task.columns.begin;
    GemmTile tile{.weights = weights_of(frame, task),
                  .panel_stride = depth_ * kernels_.panel_width,
                  .bias = problem_.bias + task.at[kBias] + task.columns.begin,
                  .bounds = finish_.kernel_bounds()};
    aim_prefetch(frame, index, task, tile);
    const int64_t prefetch_per_tile =
        tile.prefetch_step * depth_ * num_panels(kernels_, task.columns.size());

    const int64_t first = tiling_.first_pixel(task.tiles.begin);
    const int64_t width = to.output.shape[kWidth];
    const int64_t height = to.output.shape[kHeight];
    Pixel pixel{first / width / height, first / width % height, first % width};
    for (int64_t i = task.tiles.begin; i < task.tiles.end; ++i) {
      const ConstRows residual{residuals + offset_of(to.residual, pixel),
                               tiling_.residual_stride()};
      tile.extent = {tiling_.rows(i), task.columns.size()};
      tile.output = {outputs + offset_of(to.output, pixel), tiling_.output_stride()};
      tile.residual = finish_.kernel_adds_residual() ? residual : ConstRows();
      inputs_.locate(images, pixel, worker, tile);
      kernels_.gemm(tile);
      finish_.apply(kernels_, tile.extent, tile.output, residual);
      tile.prefetch += prefetch_per_tile;
      pixel = inputs_.advanced(pixel, tile.extent.rows);
    }
  }

  const Kernels& kernels_;
  GemmProblem problem_;
  Finish finish_;
  Tiling tiling_;
  TileInputs inputs_;
  int64_t depth_;
  int64_t columns_;
  int64_t panels_;
  int64_t blocks_ = 1;
  int64_t chunks_ = 1;
  bool weights_outermost_ = false;
};

}  // namespace

Work plan_gemm_pass(const Kernels& kernels, const GemmProblem& problem) {
  return GemmPass(kernels, problem);
}

}  // namespace hexrun::cpu
