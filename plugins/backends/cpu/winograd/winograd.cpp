#include "cpu/winograd/winograd.hpp"

#include <bit>
#include <utility>

#include "cpu/gemm/prefetch.hpp"
#include "cpu/gemm/run.hpp"
#include "cpu/winograd/cost_model.hpp"

namespace hexrun::cpu {
namespace {

/// Rounds a matrix's elements up to an odd number of cache lines, so that the t^2 matrices do not
/// compete for one set of the cache.
int64_t odd_cache_lines(int64_t elements, hxr_dtype dtype) {
  const auto per_line = static_cast<int64_t>(sdk::kCacheLineBytes / size_of(dtype));
  return (divide_up(elements, per_line) | 1) * per_line;
}

/// A thread's scratch memory holds V and then M for one task, each as [position][tile][channel].
/// The direct convolution's scratch later takes the place of M.
class WinogradConvolution {
 public:
  WinogradConvolution(Planner& planner, const GemmProblem& problem, const WinogradWeights& weights,
                      std::shared_ptr<const BlockedGemm> direct)
      : gemm_(*problem.kernel),
        winograd_(*weights.kernel),
        weights_(weights.transformed.get(), gemm_.weight_type),
        channel_shares_(weights.shares.main.data()),
        guard_(*planner.kernels().winograd, winograd_, weights.shares),
        problem_(problem),
        direct_(std::move(direct)),
        epilogue_(planner.kernels(), problem.epilogue, {}),
        tiling_(winograd_, problem.window),
        positions_(winograd_.positions()),
        k_(problem.input.shape[kChannel]),
        n_(packed_n(gemm_, output().shape[kChannel])),
        grid_{tiling_.y.count_tiles(output().shape[tiling_.y.axis]),
              tiling_.x.count_tiles(output().shape[tiling_.x.axis])},
        tiles_(output().shape[kBatch] * grid_.rows * grid_.columns),
        threads_(num_threads()) {
    choose_blocks(planner.machine());
    const int64_t block_tiles = divide_up(tiles_, tile_blocks_);
    v_row_stride_ = round_up(k_, gemm_.n_multiple * gemm_.kr);
    v_position_stride_ = odd_cache_lines(block_tiles * v_row_stride_, gemm_.input_type);
    m_position_stride_ = odd_cache_lines(block_tiles * block_columns_, gemm_.accumulator_type);
    v_bytes_ = positions_ * v_position_stride_ * element_bytes(gemm_.input_type);
    m_bytes_ = positions_ * m_position_stride_ * element_bytes(gemm_.accumulator_type);
    const int64_t tile_bytes = tile_outputs() * block_columns_ * element_bytes(HXR_F32);
    planner.reserve_scratch(v_bytes_ + std::max(m_bytes_ + tile_bytes, direct_->scratch_bytes()));
  }

  void operator()(const Frame& frame) {
    for (ThreadState& thread : threads_) {
      thread.tile_block = -1;
    }
    sdk::parallel_for(tile_blocks_ * column_blocks(),
                      [&](int64_t task, size_t thread) { run_task(frame, task, thread); });
  }

 private:
  /// A block has this many tiles if the weights come from memory, and no block has more.
  static constexpr int64_t kMaxBlockTiles = 64;

  struct ThreadState {
    int64_t tile_block;  ///< The block whose V is in the thread's scratch memory.
    std::array<OutputMask, kMaxBlockTiles> spoilt;
  };

  const View& output() const { return problem_.epilogue.output; }
  int64_t tile_outputs() const { return tiling_.y.outputs * tiling_.x.outputs; }
  int64_t column_blocks() const { return divide_up(n_, block_columns_); }

  // Each block of tiles reads all of U. If the second-level cache holds U, a block's V and M take
  // about half of that cache. Otherwise a block is large enough to hide the latency of loading U.
  void choose_blocks(const Machine& machine) {
    constexpr int64_t kMaxBlockColumns = 96;
    constexpr int64_t kMinCachedTiles = 24;
    constexpr int64_t kMaxCachedTiles = 48;
    constexpr int64_t kTasksPerThread = 4;
    int64_t column_blocks = divide_up(n_, kMaxBlockColumns);
    const int64_t tile_bytes =
        positions_ * (k_ * element_bytes(gemm_.input_type) +
                      n_ / column_blocks * element_bytes(gemm_.accumulator_type));
    are_weights_cached_ =
        winograd_.matrices() * k_ * n_ * element_bytes(gemm_.weight_type) <= machine.l2_bytes;
    const int64_t fitting =
        std::clamp(machine.l2_bytes / 2 / tile_bytes, kMinCachedTiles, kMaxCachedTiles);
    tile_blocks_ =
        divide_up(tiles_, are_weights_cached_ ? fitting / gemm_.mr * gemm_.mr : kMaxBlockTiles);
    if (num_threads() > 1) {
      if (tile_blocks_ > 1) {
        tile_blocks_ = std::min(round_up(tile_blocks_, num_threads()), tiles_);
      }
      const int64_t tasks = std::max(kTasksPerThread, machine.min_tasks_per_thread) * num_threads();
      column_blocks = std::max(column_blocks, divide_up(tasks, tile_blocks_));
    }
    block_columns_ = std::min(divide_up(num_panels(gemm_, n_), column_blocks) * gemm_.nr, n_);
  }

  /// A tile's place in the grid, whose y and x are the tiling's.
  Pixel place_of(int64_t tile) const {
    const auto [rows, columns] = grid_;
    return {tile / columns / rows, tile / columns % rows, tile % columns};
  }

  /// The place of the next tile, without a division.
  Pixel next_place(Pixel place) const {
    if (place.x + 1 < grid_.columns) {
      return {place.image, place.y, place.x + 1};
    }
    return place.y + 1 < grid_.rows ? Pixel{place.image, place.y + 1, 0}
                                    : Pixel{place.image + 1, 0, 0};
  }

  /// The tile's first output pixel.
  Pixel corner_at(Pixel place) const {
    return {place.image, tiling_.y.first_output(place.y), tiling_.x.first_output(place.x)};
  }

  int64_t offset_in(const View& image, Pixel pixel) const {
    return pixel.image * image.strides[kBatch] + pixel.y * image.strides[tiling_.y.axis] +
           pixel.x * image.strides[tiling_.x.axis];
  }

  /// The elements from one of a tile's pixels to the next.
  Extent strides_in(const View& image) const {
    return {image.strides[tiling_.y.axis] * tiling_.y.window.dilation,
            image.strides[tiling_.x.axis] * tiling_.x.window.dilation};
  }

  /// The tile's pixels, from that corner, that lie before the ends of the image.
  Extent pixels_within(const View& image, Pixel corner) const {
    return {tiling_.y.pixels_before(corner.y, image.shape[tiling_.y.axis]),
            tiling_.x.pixels_before(corner.x, image.shape[tiling_.x.axis])};
  }

  /// A tile at the bottom or the right of the image may have fewer outputs than the others.
  Extent outputs_at(Pixel corner) const {
    const Extent left = pixels_within(output(), corner);
    return {std::min(left.rows, tiling_.y.outputs), std::min(left.columns, tiling_.x.outputs)};
  }

  /// V = B^T d B.
  void transform_inputs(const Frame& frame, Range tiles, Pointer v, ThreadState& state) const {
    const View& image = problem_.input;
    const Pointer pixels = frame.pointer(image);
    Pixel place = place_of(tiles.begin);
    for (int64_t index = 0; index < tiles.size(); ++index, place = next_place(place)) {
      Pixel corner = corner_at(place);
      const Extent outputs = outputs_at(corner);
      corner.y = tiling_.y.first_input(corner.y);
      corner.x = tiling_.x.first_input(corner.x);
      const WinogradTile tile{
          .image = (pixels + offset_in(image, corner)).address(),
          .strides = strides_in(image),
          .begin = {tiling_.y.pixels_before(corner.y, 0), tiling_.x.pixels_before(corner.x, 0)},
          .end = pixels_within(image, corner),
          .channels = k_,
          .transformed = {(v + index * v_row_stride_).address(), v_position_stride_}};
      const bool is_uniform = winograd_.transform_input(tile, channel_shares_);
      state.spoilt[index] = guard_.spoilt_outputs(tile, is_uniform, outputs);
    }
  }

  /// Prefetches as much of the image as these tiles cover, from a block or at least a row of tiles
  /// further on.
  Prefetch prefetch_later_inputs(const Frame& frame, Range tiles, Extent extent) const {
    const View& image = problem_.input;
    const int64_t height = tiling_.y.outputs;
    const int64_t later = tiles.begin + std::max(tiles.size(), height > 1 ? grid_.columns : 0);
    const bool sweeps = tiling_.x.axis == kWidth && tiling_.y.window.dilation == 1 &&
                        image.strides[kWidth] <= 2 * k_;
    if (later >= tiles_ || !sweeps) {
      return no_prefetch(weights_.address());
    }
    // The prefetch is one linear sweep, in which a tile stands for all its outputs. So the sweep
    // moves `height` times as far as the tile's column. It starts a row down, as the rows above are
    // cached already.
    const Pixel corner = corner_at(place_of(later));
    const int64_t stride = winograd_.y.stride;
    const int64_t area = stride * winograd_.x.stride;
    const ConstPointer first =
        frame.pointer(image) +
        offset_of(image, {corner.image, corner.y * stride + (height > 1 ? 1 : 0),
                          corner.x * height * area});
    return spread_prefetch(gemm_, extent, positions_ * k_, first,
                           tiles.size() * tile_outputs() * area * image.strides[kWidth]);
  }

  /// M = V x U at each position. Unless the cache holds U, each GEMM prefetches the next one's
  /// weights, and the last prefetches the first of the next task.
  void multiply(int64_t column, Extent extent, ConstPointer v, Pointer m, Prefetch prefetch) const {
    ConstPointer u = weights_ + column * k_;
    GemmArgs args{.m = extent.rows,
                  .n = extent.columns,
                  .k = k_,
                  .panel_stride = k_ * gemm_.nr,
                  .c_type = gemm_.accumulator_type};
    for (int64_t position = 0; position < positions_; ++position) {
      const ConstPointer next_u =
          position + 1 < positions_
              ? weights_ + (winograd_.matrix_at(position + 1) * n_ + column) * k_
              : weights_ + (column + extent.columns) % n_ * k_;
      if (!are_weights_cached_) {
        prefetch = spread_prefetch(gemm_, extent, k_, next_u, k_ * extent.columns);
      }
      args.a = {(v + position * v_position_stride_).address(), v_row_stride_};
      args.b = std::exchange(u, next_u).address();
      args.c = {(m + position * m_position_stride_).address(), block_columns_};
      run_gemm(gemm_, args, prefetch);
    }
  }

  /// Y = A^T M A. The rest of the epilogue follows each run of tiles that lie side by side, if they
  /// do and it writes floats, and otherwise each tile.
  void transform_outputs(const Frame& frame, Range tiles, Range columns, Pointer m) const {
    const auto rows_at = [&](const View& image, Pixel pixel) {
      return RowsOf<void>{
          (frame.pointer(image) + (offset_in(image, pixel) + columns.begin)).address(),
          strides_in(image).columns};
    };
    const OutputStage stage = problem_.output_stage(frame, columns.begin);
    const Rows buffer{reinterpret_cast<float*>(m.bytes() + m_bytes_), columns.size()};
    const int64_t row_stride =
        epilogue_.quantizes() ? tiling_.x.outputs * buffer.stride : strides_in(output()).rows;
    const bool has_runs = tiling_.is_plain() && !epilogue_.quantizes();
    Pixel place = place_of(tiles.begin);
    Pixel run = corner_at(place);
    for (int64_t index = 0; index < tiles.size(); ++index) {
      const Pixel corner = corner_at(std::exchange(place, next_place(place)));
      const Extent size = outputs_at(corner);
      const Rows results = epilogue_.tile_for(rows_at(output(), corner), buffer);
      const WinogradTile tile{
          .image = results.data,
          .strides = {row_stride, results.stride},
          .end = size,
          .channels = columns.size(),
          .transformed = {(m + index * block_columns_).address(), m_position_stride_}};
      winograd_.transform_output(tile, stage, epilogue_.kernel_clamp());
      if (has_runs && place.x > 0 && index + 1 < tiles.size()) {
        continue;
      }
      float* first = results.data - (corner.x - run.x) * results.stride;
      for (int64_t y = 0; y < size.rows; ++y, run.y += tiling_.y.window.dilation) {
        epilogue_.finish({corner.x - run.x + size.columns, columns.size()},
                         {first + y * row_stride, results.stride},
                         rows_at(problem_.epilogue.residual, run), rows_at(output(), run));
      }
      run = corner_at(place);
    }
  }

  /// Where a row of a tile is contiguous, it is one call, from its first spoilt output to its last.
  void recompute_spoilt(const Frame& frame, Range tiles, Range columns, const ThreadState& state,
                        std::byte* scratch) const {
    const Axes& shape = output().shape;
    const View numbers{0, 0, shape, {shape[kHeight] * shape[kWidth], 0, shape[kWidth], 1}};
    const Extent steps = strides_in(numbers);
    for (int64_t index = 0; index < tiles.size(); ++index) {
      const OutputMask& mask = state.spoilt[index];
      if (std::bit_cast<uint64_t>(mask) == 0) {
        continue;
      }
      int64_t first = offset_in(numbers, corner_at(place_of(tiles.begin + index)));
      for (unsigned row : mask) {
        while (row != 0) {
          const int begin = std::countr_zero(row);
          const int count = steps.columns == 1 ? static_cast<int>(std::bit_width(row)) - begin : 1;
          const int64_t pixel = first + begin * steps.columns;
          direct_->run_pixels(frame, {pixel, pixel + count}, columns, scratch);
          row = row >> (begin + count) << (begin + count);
        }
        first += steps.rows;
      }
    }
  }

  /// A thread's next task mostly has the same tiles, whose inputs it has already transformed.
  void run_task(const Frame& frame, int64_t task, size_t thread) {
    const int64_t tile_block = task / column_blocks();
    const Range tiles = part_of(tiles_, tile_block, tile_blocks_);
    const int64_t column = task % column_blocks() * block_columns_;
    const int64_t end = std::min(column + block_columns_, n_);
    const Pointer v(frame.scratch(thread), gemm_.input_type);
    const Pointer m(frame.scratch(thread) + v_bytes_, gemm_.accumulator_type);
    ThreadState& state = threads_[thread];
    if (std::exchange(state.tile_block, tile_block) != tile_block) {
      transform_inputs(frame, tiles, v, state);
    }
    const Extent extent{tiles.size(), end - column};
    multiply(column, extent, v, m, prefetch_later_inputs(frame, tiles, extent));
    const Range columns{column, std::min(end, output().shape[kChannel])};
    transform_outputs(frame, tiles, columns, m);
    recompute_spoilt(frame, tiles, columns, state, m.bytes());
  }

  const GemmKernel& gemm_;
  const WinogradKernel& winograd_;
  ConstPointer weights_;
  const float* channel_shares_;
  OutlierGuard guard_;
  GemmProblem problem_;
  std::shared_ptr<const BlockedGemm> direct_;
  TileEpilogue epilogue_;

  Tiling tiling_;
  int64_t positions_;
  int64_t k_;    ///< The input channels.
  int64_t n_;    ///< The output channels, padded to whole vectors.
  Extent grid_;  ///< The tiles down and across one image.
  int64_t tiles_;

  bool are_weights_cached_ = false;
  int64_t tile_blocks_ = 0;
  int64_t block_columns_ = 0;

  int64_t v_row_stride_ = 0;
  int64_t v_position_stride_ = 0;
  int64_t v_bytes_ = 0;
  int64_t m_bytes_ = 0;
  int64_t m_position_stride_ = 0;

  std::vector<ThreadState> threads_;
};

}  // namespace

Work plan_winograd(Planner& planner, const GemmProblem& problem, const WinogradWeights& weights,
                   const std::shared_ptr<const BlockedGemm>& direct) {
  const Axes& shape = problem.epilogue.output.shape;
  const ConvolutionSize size{.input_channels = problem.input.shape[kChannel],
                             .output_channels = shape[kChannel],
                             .images = shape[kBatch],
                             .output = {shape[kHeight], shape[kWidth]}};
  if (weights.kernel == nullptr ||
      relative_cost(*problem.kernel, *weights.kernel, problem.window, size) >= 1) {
    return nullptr;
  }
  return WinogradConvolution(planner, problem, weights, direct);
}

}  // namespace hexrun::cpu
