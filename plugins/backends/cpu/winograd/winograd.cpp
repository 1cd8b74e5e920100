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
        epilogue_(planner.kernels(), problem.epilogue, /*kernel_can_add=*/false),
        positions_(winograd_.tile_size * winograd_.tile_size),
        output_size_(winograd_.output_size()),
        k_(problem.input.shape[kChannel]),
        n_(packed_n(gemm_, output().shape[kChannel])),
        grid_{divide_up(output().shape[kHeight], output_size_),
              divide_up(output().shape[kWidth], output_size_)},
        tiles_(output().shape[kBatch] * grid_.rows * grid_.columns),
        threads_(num_threads()) {
    choose_blocks(planner.machine());
    const int64_t block_tiles = divide_up(tiles_, tile_blocks_);
    v_row_stride_ = round_up(k_, gemm_.n_multiple * gemm_.kr);
    v_position_stride_ = odd_cache_lines(block_tiles * v_row_stride_, gemm_.input_type);
    m_position_stride_ = odd_cache_lines(block_tiles * block_columns_, gemm_.accumulator_type);
    v_bytes_ = positions_ * v_position_stride_ * element_bytes(gemm_.input_type);
    m_bytes_ = positions_ * m_position_stride_ * element_bytes(gemm_.accumulator_type);
    const int64_t tile_bytes =
        output_size_ * output_size_ * block_columns_ * element_bytes(HXR_F32);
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
        positions_ * k_ * n_ * element_bytes(gemm_.weight_type) <= machine.l2_bytes;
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

  /// The first output pixel of a tile.
  Pixel corner_of(int64_t tile) const {
    const auto [rows, columns] = grid_;
    return {tile / columns / rows, tile / columns % rows * output_size_,
            tile % columns * output_size_};
  }

  /// The corner of the next tile, without a division.
  Pixel next_corner(Pixel corner) const {
    if (corner.x + output_size_ < output().shape[kWidth]) {
      return {corner.image, corner.y, corner.x + output_size_};
    }
    return corner.y + output_size_ < output().shape[kHeight]
               ? Pixel{corner.image, corner.y + output_size_, 0}
               : Pixel{corner.image + 1, 0, 0};
  }

  /// A tile at the bottom or the right of the image may have fewer than m x m outputs.
  Extent outputs_at(Pixel corner) const {
    return {std::min(output().shape[kHeight] - corner.y, output_size_),
            std::min(output().shape[kWidth] - corner.x, output_size_)};
  }

  /// V = B^T d B.
  void transform_inputs(const Frame& frame, Range tiles, Pointer v, ThreadState& state) const {
    const View& image = problem_.input;
    const Pointer pixels = frame.pointer(image);
    Pixel next = corner_of(tiles.begin);
    for (int64_t index = 0; index < tiles.size(); ++index) {
      Pixel corner = std::exchange(next, next_corner(next));
      const Extent outputs = outputs_at(corner);
      corner.y -= problem_.window.y.before;
      corner.x -= problem_.window.x.before;
      const WinogradTile tile{
          .image = (pixels + offset_of(image, corner)).address(),
          .strides = {image.strides[kHeight], image.strides[kWidth]},
          .begin = {-corner.y, -corner.x},
          .end = {image.shape[kHeight] - corner.y, image.shape[kWidth] - corner.x},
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
    const int64_t later = tiles.begin + std::max(tiles.size(), grid_.columns);
    if (later >= tiles_ || image.strides[kWidth] > 2 * k_) {
      return no_prefetch(weights_.address());
    }
    // The prefetch is one linear sweep, in which a tile stands for m x m pixels. So the sweep moves
    // m times as far as the tile's column. It starts a row down, as the rows above are cached
    // already.
    const Pixel corner = corner_of(later);
    const ConstPointer first = frame.pointer(image) + offset_of(image, {corner.image, corner.y + 1,
                                                                        corner.x * output_size_});
    return spread_prefetch(gemm_, extent, positions_ * k_, first,
                           tiles.size() * output_size_ * output_size_ * image.strides[kWidth]);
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
          position + 1 < positions_ ? u + k_ * n_ : weights_ + (column + extent.columns) % n_ * k_;
      if (!are_weights_cached_) {
        prefetch = spread_prefetch(gemm_, extent, k_, next_u, k_ * extent.columns);
      }
      args.a = {(v + position * v_position_stride_).address(), v_row_stride_};
      args.b = std::exchange(u, next_u).address();
      args.c = {(m + position * m_position_stride_).address(), block_columns_};
      run_gemm(gemm_, args, prefetch);
    }
  }

  /// Y = A^T M A. The rest of the epilogue follows each run of tiles that lie side by side or, if
  /// it quantises, each tile.
  void transform_outputs(const Frame& frame, Range tiles, Range columns, Pointer m) const {
    const auto rows_at = [&](const View& image, Pixel pixel) {
      return RowsOf<void>{
          (frame.pointer(image) + (offset_of(image, pixel) + columns.begin)).address(),
          image.strides[kWidth]};
    };
    const OutputStage stage = problem_.output_stage(frame, columns.begin);
    const Rows buffer{reinterpret_cast<float*>(m.bytes() + m_bytes_), columns.size()};
    const int64_t row_stride =
        epilogue_.quantizes() ? output_size_ * buffer.stride : output().strides[kHeight];
    Pixel next = corner_of(tiles.begin);
    Pixel run = next;
    for (int64_t index = 0; index < tiles.size(); ++index) {
      const Pixel corner = std::exchange(next, next_corner(next));
      const Extent size = outputs_at(corner);
      const Rows results = epilogue_.tile_for(rows_at(output(), corner), buffer);
      const WinogradTile tile{
          .image = results.data,
          .strides = {row_stride, results.stride},
          .end = size,
          .channels = columns.size(),
          .transformed = {(m + index * block_columns_).address(), m_position_stride_}};
      winograd_.transform_output(tile, stage, epilogue_.kernel_clamp());
      if (epilogue_.quantizes() || next.x == 0 || index + 1 == tiles.size()) {
        float* first = results.data - (corner.x - run.x) * results.stride;
        for (; run.y < corner.y + size.rows; ++run.y, first += row_stride) {
          epilogue_.finish({corner.x + size.columns - run.x, columns.size()},
                           {first, results.stride}, rows_at(problem_.epilogue.residual, run),
                           rows_at(output(), run));
        }
        run = next;
      }
    }
  }

  /// Each row of a tile is one call, from its first spoilt output to its last.
  void recompute_spoilt(const Frame& frame, Range tiles, Range columns, const ThreadState& state,
                        std::byte* scratch) const {
    for (int64_t index = 0; index < tiles.size(); ++index) {
      const OutputMask& mask = state.spoilt[index];
      if (std::bit_cast<uint64_t>(mask) == 0) {
        continue;
      }
      const Pixel corner = corner_of(tiles.begin + index);
      const int64_t width = output().shape[kWidth];
      int64_t first = (corner.image * output().shape[kHeight] + corner.y) * width + corner.x;
      for (const uint8_t row : mask) {
        const Range pixels{first + std::countr_zero(row), first + std::bit_width(row)};
        if (pixels.size() > 0) {
          direct_->run_pixels(frame, pixels, columns, scratch);
        }
        first += width;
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

  int64_t positions_;    ///< t^2.
  int64_t output_size_;  ///< m.
  int64_t k_;            ///< The input channels.
  int64_t n_;            ///< The output channels, padded to whole vectors.
  Extent grid_;          ///< The tiles down and across one image.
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
  if (weights.kernel == nullptr || relative_cost(*problem.kernel, *weights.kernel, size) >= 1) {
    return nullptr;
  }
  return WinogradConvolution(planner, problem, weights, direct);
}

}  // namespace hexrun::cpu
