#include "cpu/compute/winograd.hpp"

#include <bit>
#include <utility>

#include "cpu/compute/deep_products.hpp"
#include "cpu/compute/winograd_guard.hpp"

namespace hexrun::cpu {
namespace {

/// Points lie an odd number of cache lines apart, so that they do not compete for one set.
int64_t spread(int64_t floats) {
  constexpr int64_t kLine = 16;
  return (divide_up(floats, kLine) | 1) * kLine;
}

/// A task is a block of tiles times a block of panels. Its worker's scratch memory holds the tiles'
/// inputs, and then their sums, each by point, tile and channel. The direct convolution's scratch
/// takes the place of the sums.
class WinogradPass {
 public:
  WinogradPass(Planner& planner, const GemmProblem& problem, const WinogradWeights& weights,
               std::shared_ptr<const ProductPass> direct)
      : kernels_(planner.kernels()),
        transforms_(*weights.transforms),
        weights_(weights.points.get()),
        shares_(weights.shares.main.data()),
        guard_(kernels_, transforms_, weights.shares),
        problem_(problem),
        direct_(std::move(direct)),
        finish_(problem.destination.finish(false)),
        points_(transforms_.side * transforms_.side),
        outputs_(transforms_.side - transforms_.taps + 1),
        channels_(problem.input.shape[kChannel]),
        width_(padded_columns(kernels_, output().shape[kChannel])),
        grid_{divide_up(output().shape[kHeight], outputs_),
              divide_up(output().shape[kWidth], outputs_)},
        tiles_(output().shape[kBatch] * grid_.rows * grid_.columns),
        workers_(num_workers()) {
    divide_work(planner.cache_bytes() / static_cast<int64_t>(sizeof(float)), planner.least_tasks());
    input_row_ = padded_columns(kernels_, channels_);
    input_step_ = spread(divide_up(tiles_, tile_blocks_) * input_row_);
    sum_step_ = spread(divide_up(tiles_, tile_blocks_) * block_columns_);
    planner.need_scratch(points_ * input_step_ +
                         std::max(points_ * sum_step_, direct_->scratch_floats()));
  }

  void operator()(const Frame& frame) {
    std::ranges::for_each(workers_, [](Worker& own) { own.block = -1; });
    sdk::parallel_for(tile_blocks_ * column_blocks(),
                      [&](int64_t task, size_t worker) { run_task(frame, task, worker); });
  }

 private:
  static constexpr int64_t kTilesForHeavyWeights = 64;  ///< No block has more.

  struct Worker {
    int64_t block;  ///< The tiles whose inputs it holds.
    std::array<ResultSet, kTilesForHeavyWeights> spoilt;
  };

  const View& output() const { return problem_.destination.output; }
  int64_t column_blocks() const { return divide_up(width_, block_columns_); }

  // Each block of tiles reads all the weights. So a block is as small as the cache wants if they
  // are few, and otherwise large enough to hide their way from memory.
  void divide_work(int64_t cache_floats, int64_t least_tasks) {
    constexpr int64_t kMostColumns = 96;
    constexpr int64_t kLeastTiles = 24;
    constexpr int64_t kMostTiles = 48;
    constexpr int64_t kTasksPerWorker = 4;
    const int64_t panels = num_panels(kernels_, width_);
    int64_t blocks = divide_up(width_, kMostColumns);
    const int64_t tile_floats = points_ * (channels_ + width_ / blocks);
    weights_stay_ = points_ * channels_ * width_ <= cache_floats;
    const int64_t fitting = std::clamp(cache_floats / 2 / tile_floats, kLeastTiles, kMostTiles);
    tile_blocks_ =
        divide_up(tiles_, weights_stay_ ? fitting / kernels_.tile_rows * kernels_.tile_rows
                                        : kTilesForHeavyWeights);
    if (num_workers() > 1) {
      tile_blocks_ = tile_blocks_ > 1
                         ? std::min(divide_up(tile_blocks_, num_workers()) * num_workers(), tiles_)
                         : 1;
      const int64_t tasks = std::max(kTasksPerWorker, least_tasks) * num_workers();
      blocks = std::max(blocks, divide_up(tasks, tile_blocks_));
    }
    block_columns_ = std::min(divide_up(panels, blocks) * kernels_.panel_width, width_);
  }

  Pixel corner_of(int64_t tile) const {
    const auto [rows, columns] = grid_;
    return {tile / columns / rows, tile / columns % rows * outputs_, tile % columns * outputs_};
  }

  /// That of the tile after this one, without a division.
  Pixel next_corner(Pixel corner) const {
    if (corner.x + outputs_ < output().shape[kWidth]) {
      return {corner.image, corner.y, corner.x + outputs_};
    }
    return corner.y + outputs_ < output().shape[kHeight]
               ? Pixel{corner.image, corner.y + outputs_, 0}
               : Pixel{corner.image + 1, 0, 0};
  }

  Extent results_at(Pixel corner) const {
    return {std::min(output().shape[kHeight] - corner.y, outputs_),
            std::min(output().shape[kWidth] - corner.x, outputs_)};
  }

  void transform_inputs(const Frame& frame, Range tiles, float* inputs, Worker& own) const {
    const View& image = problem_.input;
    Pixel next = corner_of(tiles.begin);
    for (int64_t index = tiles.begin; index < tiles.end; ++index, inputs += input_row_) {
      Pixel corner = std::exchange(next, next_corner(next));
      const Extent results = results_at(corner);
      corner.y -= problem_.window.y.before;
      corner.x -= problem_.window.x.before;
      const WinogradTile tile{
          .image = frame[image] + offset_of(image, corner),
          .steps = {image.strides[kHeight], image.strides[kWidth]},
          .begin = {-corner.y, -corner.x},
          .end = {image.shape[kHeight] - corner.y, image.shape[kWidth] - corner.x},
          .channels = channels_,
          .points = {inputs, input_step_}};
      own.spoilt[index - tiles.begin] =
          guard_.spoilt(tile, transforms_.inputs(tile, shares_), results);
    }
  }

  /// As much of the image as these tiles cover, a block or at least a row of tiles further on.
  Lookahead coming_inputs(const Frame& frame, Range tiles, Extent extent) const {
    const View& image = problem_.input;
    const int64_t further = tiles.begin + std::max(tiles.size(), grid_.columns);
    if (further >= tiles_ || image.strides[kWidth] > 2 * channels_) {
      return no_lookahead(weights_);
    }
    const Pixel corner = corner_of(further);
    const float* first =
        frame[image] + offset_of(image, {corner.image, corner.y + 1, corner.x * outputs_});
    return look_ahead(kernels_, extent, points_ * channels_, first,
                      tiles.size() * outputs_ * outputs_ * image.strides[kWidth]);
  }

  /// Unless the weights stay in the cache, each product fetches the next one's, and the last the
  /// next task's first.
  void multiply(int64_t column, Extent extent, const float* inputs, float* sums,
                Lookahead inputs_ahead) const {
    GemmBlock block{.input = {inputs, input_row_},
                    .depth = channels_,
                    .weights = weights_ + column * channels_,
                    .panel_stride = channels_ * kernels_.panel_width,
                    .extent = extent,
                    .output = {sums, block_columns_}};
    Lookahead ahead = inputs_ahead;
    for (int64_t point = 0; point < points_; ++point) {
      const float* next = point + 1 < points_
                              ? block.weights + channels_ * width_
                              : weights_ + (column + extent.columns) % width_ * channels_;
      if (!weights_stay_) {
        ahead = look_ahead(kernels_, extent, channels_, next, channels_ * extent.columns);
      }
      multiply_block(kernels_, transforms_.word, block, ahead);
      block.weights = next;
      block.input.data += input_step_;
      block.output.data += sum_step_;
    }
  }

  /// The rest of the epilogue follows each run of neighbouring tiles.
  void transform_outputs(const Frame& frame, Range tiles, Range columns, float* sums) const {
    const View& residual = problem_.destination.residual;
    const auto at = [&](const View& image, Pixel pixel) {
      return Rows{frame[image] + offset_of(image, pixel) + columns.begin, image.strides[kWidth]};
    };
    const ColumnTerms terms = problem_.terms(kernels_, frame, columns.begin);
    Pixel next = corner_of(tiles.begin);
    int64_t first_x = next.x;
    for (int64_t index = tiles.begin; index < tiles.end; ++index, sums += block_columns_) {
      const Pixel corner = std::exchange(next, next_corner(next));
      const Extent size = results_at(corner);
      transforms_.outputs({.image = at(output(), corner).data,
                           .steps = {output().strides[kHeight], output().strides[kWidth]},
                           .end = size,
                           .channels = columns.size(),
                           .points = {sums, sum_step_}},
                          terms, finish_.kernel_bounds());
      if (corner.x + size.columns == output().shape[kWidth] || index + 1 == tiles.end) {
        for (Pixel row{corner.image, corner.y, first_x}; row.y < corner.y + size.rows; ++row.y) {
          finish_.apply(kernels_, {corner.x + size.columns - first_x, columns.size()},
                        at(output(), row), at(residual, row));
        }
        first_x = 0;
      }
    }
  }

  /// A row of a tile is one call, from its first spoilt result to its last.
  void redo_spoilt(const Frame& frame, Range tiles, Range columns, const Worker& own,
                   float* scratch) const {
    for (int64_t index = tiles.begin; index < tiles.end; ++index) {
      const ResultSet& set = own.spoilt[index - tiles.begin];
      if (std::bit_cast<uint64_t>(set) == 0) {
        continue;
      }
      const Pixel corner = corner_of(index);
      const int64_t width = output().shape[kWidth];
      int64_t first = (corner.image * output().shape[kHeight] + corner.y) * width + corner.x;
      for (const uint8_t row : set) {
        const Range pixels{first + std::countr_zero(row), first + std::bit_width(row)};
        if (pixels.size() > 0) {
          direct_->run_pixels(frame, pixels, columns, scratch);
        }
        first += width;
      }
    }
  }

  /// A worker's next task mostly has the same tiles, whose inputs it has already transformed.
  void run_task(const Frame& frame, int64_t task, size_t worker) {
    const int64_t block = task / column_blocks();
    const Range tiles = part_of(tiles_, block, tile_blocks_);
    const int64_t column = task % column_blocks() * block_columns_;
    const int64_t end = std::min(column + block_columns_, width_);
    float* inputs = frame.scratch(worker);
    float* sums = inputs + points_ * input_step_;
    Worker& own = workers_[worker];
    if (std::exchange(own.block, block) != block) {
      transform_inputs(frame, tiles, inputs, own);
    }
    const Extent extent{tiles.size(), end - column};
    multiply(column, extent, inputs, sums, coming_inputs(frame, tiles, extent));
    const Range columns{column, std::min(end, output().shape[kChannel])};
    transform_outputs(frame, tiles, columns, sums);
    redo_spoilt(frame, tiles, columns, own, sums);
  }

  const Kernels& kernels_;
  const WinogradKernels& transforms_;
  const float* weights_;
  const float* shares_;
  WinogradGuard guard_;
  GemmProblem problem_;
  std::shared_ptr<const ProductPass> direct_;
  Finish finish_;
  int64_t points_;
  int64_t outputs_;  ///< Along each side of a tile.
  int64_t channels_;
  int64_t width_;  ///< The output's channels, in whole vectors.
  Extent grid_;
  int64_t tiles_;
  bool weights_stay_ = false;
  int64_t tile_blocks_ = 0;
  int64_t block_columns_ = 0;
  int64_t input_row_ = 0;
  int64_t input_step_ = 0;  ///< These two are from one point to the next.
  int64_t sum_step_ = 0;

  std::vector<Worker> workers_;
};

}  // namespace

Work plan_winograd(Planner& planner, const GemmProblem& problem, const WinogradWeights& weights,
                   const std::shared_ptr<const ProductPass>& direct) {
  const Axes& shape = problem.destination.output.shape;
  const ConvolutionSize size{problem.input.shape[kChannel],
                             shape[kChannel],
                             shape[kBatch],
                             {shape[kHeight], shape[kWidth]}};
  if (weights.transforms == nullptr ||
      relative_cost(planner.kernels(), *weights.transforms, size) >= 1) {
    return nullptr;
  }
  return WinogradPass(planner, problem, weights, direct);
}

}  // namespace hexrun::cpu
