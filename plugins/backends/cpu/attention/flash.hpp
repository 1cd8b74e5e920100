// Attention that never stores more than a block of scores: FlashAttention (Dao and others, 2022).
//
//   find the keys that each query sees
//   for each head of K and V
//     for each tile of the queries that share it          a task
//       for each block of the keys that the tile sees     `kernels.hpp` has this step
//
// A tile takes the query heads of one token first, so that K and V are read once for them all. A
// single token has too few tiles for the threads, so its keys are cut into parts as well, whose
// results are then merged: Flash-Decoding (Dao and others, 2023). The parts depend only on the
// number of keys, so the number of threads changes no result.
#pragma once

#include "cpu/attention/visibility.hpp"
#include "cpu/plan/planner.hpp"
#include "hexrun/base/operators/language.hpp"

namespace hexrun::cpu {

/// What a plan knows. The number of keys is not part of it.
struct AttentionShape {
  int64_t group() const { return heads / kv_heads; }

  int64_t batch;
  int64_t heads;
  int64_t kv_heads;
  int64_t queries;
  int64_t key_size;
  int64_t value_size;

  float scale;
  float softcap = 0;
  bool is_causal = false;
  int64_t window = 0;
  base::SoftmaxGuard guard = base::SoftmaxGuard::kNone;
};

struct AttentionOperands {
  Heads<const float> queries;
  Heads<const float> keys;
  Heads<const float> values;
  Heads<float> output;
  AttentionMask mask;
  Rotation rotation;  ///< Of the queries.

  // For each sequence: the position of its first query, and its number of keys.
  Dims starts;
  Dims ends;

  bool has_keys;  ///< Hidden ones count. With none, the result is an empty sum and not a NaN.
};

class FlashAttention {
 public:
  FlashAttention(Planner& planner, const AttentionShape& shape);

  /// The temporary tensor that a step which runs it must list.
  const View& workspace() const { return workspace_; }

  void run(const Frame& frame, const AttentionOperands& operands) const;

 private:
  class Tile;

  int64_t state_floats() const { return kernel_.rows * (2 + shape_.value_size); }
  int64_t tile_floats() const {
    return round_up(state_floats() + (kernel_.rows + 1) * shape_.key_size, sdk::kCacheLineBytes);
  }
  void find_visible(const AttentionOperands& operands, VisibleKeys* visible) const;
  void merge(float* state, int64_t parts) const;

  const AttentionKernels& kernels_;
  AttentionShape shape_;
  const AttentionKernel& kernel_;
  int64_t tiles_per_head_;
  int64_t tiles_;
  int64_t most_parts_;
  View workspace_;  ///< Each query's visible keys, and then the state of each part of each tile.
};

}  // namespace hexrun::cpu
