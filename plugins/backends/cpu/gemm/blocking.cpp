#include "cpu/gemm/blocking.hpp"

#include "cpu/gemm/packing.hpp"

namespace hexrun::cpu {
namespace {

/// With this many tasks each, threads finish within a few percent of each other.
constexpr int64_t kGemmTasksPerThread = 16;

/// A task that does less, as rows of A times bytes of B, is not worth its overhead. This is 200,000
/// multiply-adds in fp32, or a few microseconds.
constexpr int64_t kMinTaskWork = 800'000;

/// Threads that divide N leave each result in the wrong core's cache for the next layer, which
/// divides M. Moving a byte of C costs about as much as reading this many bytes of B.
constexpr int64_t kCrossCoreCost = 4;

}  // namespace

GemmBlocking::GemmBlocking(const GemmKernel& kernel, const GemmShape& shape, int64_t l2_bytes,
                           int64_t threads)
    : shape_(shape),
      nr_(kernel.nr),
      tiles_(divide_up(shape.m, kernel.mr)),
      panels_(num_panels(kernel, shape.n)) {
  const int64_t panel_bytes =
      std::max(shape.k, kernel.kr) * kernel.nr * element_bytes(kernel.weight_type);
  const int64_t weight_bytes = panels_ * panel_bytes;
  const int64_t output_bytes = shape.m * shape.n * element_bytes(HXR_F32);
  const int64_t cross_core_bytes = threads > 1 ? kCrossCoreCost * output_bytes : 0;
  is_n_outermost_ = weight_bytes > shape.input_bytes + cross_core_bytes;

  // First the blocks are made small enough for the cache. A is read again only if B is in several.
  n_blocks_ = divide_up(panels_, std::max<int64_t>(l2_bytes / 4 / panel_bytes, 1));
  if (n_blocks_ > 1 && !is_n_outermost_) {
    m_blocks_ = divide_up(shape.input_bytes, l2_bytes / 6);
  }

  // Then they are made numerous enough for the threads.
  const int64_t worthwhile_tasks = shape.m * weight_bytes / kMinTaskWork;
  const int64_t balanced_tasks = divide_up(threads * kGemmTasksPerThread, shape.groups);
  const int64_t tasks = threads > 1 ? std::min(balanced_tasks, worthwhile_tasks) : 1;
  if (is_n_outermost_) {
    n_blocks_ = std::clamp(tasks, n_blocks_, panels_);
  }
  m_blocks_ = std::min(std::max(m_blocks_, divide_up(tasks, n_blocks_)), tiles_);
}

GemmTask GemmBlocking::task(int64_t index) const {
  const int64_t group = index / (m_blocks_ * n_blocks_);
  const int64_t block = index % (m_blocks_ * n_blocks_);
  const int64_t m_block = is_n_outermost_ ? block % m_blocks_ : block / n_blocks_;
  const int64_t n_block = is_n_outermost_ ? block / m_blocks_ : block % n_blocks_;
  const Range tiles = part_of(tiles_, m_block, m_blocks_);
  const Range panels = part_of(panels_, n_block, n_blocks_);
  // The rows are spread evenly over the tiles, so that the last tile does not have very few.
  return {group,
          {tiles.begin * shape_.m / tiles_, tiles.end * shape_.m / tiles_},
          {panels.begin * nr_, std::min(panels.end * nr_, shape_.n)}};
}

}  // namespace hexrun::cpu
