// Scaled dot-product attention, by the method of flash_attention.glsl:
//
//   result = softmax(scale * Q K^T + mask) V
//
// A, B and C are Q, K and V, with their rows along x. D is the mask, with the keys along `channel`.
// The launch counts x in blocks of queries.
//
// Features: subgroups
#include "attention.h"
#define OWN_PARAMS AttentionParams
#include "post_ops.glsl"
#define OWN_SHARED_QUADS 0
#include "flash_attention.glsl"

CONSTANT(HAS_MASK, 0);

INLINE float mask_at(Bindings io, Index at, int query, int key) {
  at.x = min(at.x + 4 * team + query, params.num_queries - 1);
  at.channel = min(key, params.num_keys - 1);
  return read_float(io, SLOT_D, address(launch.inputs[SLOT_D], at));
}

INLINE void finish_scores(Bindings io, Index at, int first_key) {
  UNROLL for (int j = 0; j < OWN_KEYS; ++j) {
    int key = first_key + j * LANES + lane;
    vec4 score = registers.scores[j] * params.scale;
    if (HAS_MASK != 0) {
      score += make_vec4(mask_at(io, at, 0, key), mask_at(io, at, 1, key), mask_at(io, at, 2, key),
                         mask_at(io, at, 3, key));
    }
    registers.scores[j] = key < params.num_keys ? score : splat(-INFINITY);
  }
}

INLINE void store_outputs(Bindings io, Index at) {
  vec4 totals = all_reduce(io, OP_ADD, registers.total, LANES, 1);
  at.x += 4 * team;
  at.channel = 4 * lane;
  UNROLL for (int i = 0; i < 4; ++i) {
    if (at.x < params.num_queries && at.channel < launch.result.channels) {
      store_with_post_ops(io, at, registers.outputs[i] / totals.x);
    }
    totals = totals.yzwx;
    ++at.x;
  }
}

INLINE void compute(Bindings io) {
  BIND_REGISTERS(io);
  Index at = pixel_of(io, workgroup_id);
  at.x *= QUERIES;
  begin_softmax(io);
  stage(io, SLOT_A, at, params.num_queries, QUERIES, HEAD_VEC4S, QUERIES_START);
  Index block = at;
  NO_UNROLL for (block.x = 0; block.x < params.num_keys; block.x += KEYS_PER_BLOCK) {
    stage(io, SLOT_B, block, params.num_keys, KEYS_PER_BLOCK, HEAD_VEC4S, BLOCK_START);
    barrier();
    multiply_by_keys(io);
    barrier();
    stage(io, SLOT_C, block, params.num_keys, KEYS_PER_BLOCK, LANES, BLOCK_START);
    finish_scores(io, at, block.x);
    update_softmax(io);
    barrier();
    multiply_by_values(io);
    barrier();
  }
  store_outputs(io, at);
}
