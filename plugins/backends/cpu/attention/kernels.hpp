// The micro-kernels of attention, which take a few queries past one block of keys.
//
// They keep a running softmax (Milakov and Gimelshein, 2018), as FlashAttention does (Dao and
// others, 2022). For each query, with s the block's scores:
//
//   peak' = max(peak, max s)            fade  = exp(peak - peak')
//   total = fade x total + Σ exp(s - peak')
//   sums  = fade x sums  + Σ exp(s - peak') V
//
// At the end, the output is sums / total. Both kernels read K and V where they lie, and pack
// neither.
#pragma once

#include "cpu/runtime/rows.hpp"

namespace hexrun::cpu {

/// The lists of a kernel's own have an entry for each of its `rows`, even if there are fewer
/// queries. `AttentionKernel::at` gives their layout.
struct AttentionArgs {
  int64_t queries;
  int64_t key_size;
  int64_t value_size;
  float softcap;  ///< 0 for none.

  const float* scaled_queries;  ///< [rows, key_size]
  int64_t count;                ///< From 1 to `keys`.
  ConstRows keys;
  ConstRows values;
  const float* bias;  ///< [rows, keys], or null.

  float* scores;  ///< [rows, keys], as scratch memory.
  float* peaks;   ///< They start at -∞.
  float* totals;  ///< They start at 0.
  float* sums;    ///< [rows, value_size], which start at 0.
};

struct AttentionKernel {
  /// The place of an entry in a list of [rows, columns].
  int64_t at(int64_t row, int64_t column, int64_t columns) const {
    return has_query_lanes ? column * rows + row : row * columns + column;
  }

  int64_t rows;  ///< The most queries.
  int64_t keys;  ///< The most keys in a block.
  bool has_query_lanes;
  void (*run)(const AttentionArgs& args);
};

struct AttentionKernels {
  /// For prompts. Each lane has a query, so the softmax needs no work across lanes.
  AttentionKernel many;

  /// For single tokens. The lanes run along a head's channels.
  AttentionKernel few;

  /// Rotary position embedding of one head: `base::Rotary` has the operands. It turns the first
  /// `width` channels, and `to` must not overlap `from`.
  void (*rotate)(const float* from, const float* cosines, const float* sines, int64_t width,
                 bool is_interleaved, float* to);
};

}  // namespace hexrun::cpu
