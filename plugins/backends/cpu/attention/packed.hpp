// Attention on packed keys and values. Where many queries see all the keys, as in an encoder, it is
// 5 to 25% faster than `flash.hpp`.
//
// The queries are taken in blocks, so the whole matrix of scores is never in memory:
//
//   for each head                       one task, or a few if threads would otherwise be idle
//     pack K^T and V as the B of a GEMM
//     for each block of 3 MR queries
//       S = Q[block] K^T                the thread's scratch memory holds these rows of scores
//       S = softmax(scale x S + mask)
//       output[block] = S V
//
// Unlike FlashAttention, this does not block the keys, so each softmax sees a whole row.
#pragma once

#include "cpu/plan/planner.hpp"
#include "hexrun/base/operators/layers.hpp"

namespace hexrun::cpu {

inline int64_t matrix_rows(const View& batch) { return batch.shape[batch.shape.size() - 2]; }

/// `order` is that of the output's axes in memory.
void plan_packed_attention(Planner& planner, const base::Attention& node, const Order& order);

}  // namespace hexrun::cpu
