// The blocks of shaders/flash_attention.glsl, which both kinds of attention use.
#pragma once

#include "gpu/plan/planner.hpp"

namespace hexrun::gpu {

/// One workgroup's part of the work.
struct AttentionBlock {
  int64_t queries() const { return 4 * threads / lanes; }
  size_t shared_bytes() const;

  /// These two are one thread's share, as a Workload counts it, of attention to so many keys.
  int64_t iterations(int64_t num_keys) const;
  int64_t cost(int64_t num_keys) const;

  /// Gives the kernel its constants, its workgroup and its label.
  void specialize(Kernel& kernel, const Limits& limits) const;

  int64_t threads;
  int64_t lanes;
  int64_t head_vec4s;
  int64_t keys;
};

/// Returns the blocks that fit in shared memory, from the largest down. There may be none.
std::vector<AttentionBlock> attention_blocks(int64_t head_size, int64_t value_size,
                                             const Limits& limits);

/// The heads of one query lie together, so that the transpose which merges them costs no copy.
Order attention_order(Value result);

}  // namespace hexrun::gpu
