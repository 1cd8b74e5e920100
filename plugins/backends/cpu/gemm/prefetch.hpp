// Plans the software prefetch that a GEMM micro-kernel does while it multiplies.
//
// The hardware's prefetcher finds a new stream too late, so the first tile of each block would wait
// for main memory while the other tiles left it idle. The prefetch of what comes next is therefore
// spread evenly over the current work, at one cache line or less for each iteration of the loop.
// The instruction itself is in `microkernel-inl.hpp`.
#pragma once

#include "cpu/gemm/packing.hpp"
#include "hexrun/sdk/cache_line.hpp"

namespace hexrun::cpu {

/// Prefetches `count` elements from `first` during a GEMM whose C has that extent, or as many of
/// them as it has iterations for.
inline Prefetch spread_prefetch(const GemmKernel& kernel, Extent c, int64_t k, ConstPointer first,
                                int64_t count) {
  const int64_t iterations =
      divide_up(c.rows, kernel.mr) * num_panels(kernel, c.columns) * (k / kernel.k_unroll);
  const int64_t step =
      divide_up(count * element_bytes(first.dtype()), std::max<int64_t>(iterations, 1));
  return {static_cast<const char*>(first.address()), std::min<int64_t>(step, sdk::kCacheLineBytes)};
}

/// A prefetch that stays where it is. The memory must exist, since a bad address costs a page walk.
inline Prefetch no_prefetch(const void* anything) { return {static_cast<const char*>(anything)}; }

}  // namespace hexrun::cpu
