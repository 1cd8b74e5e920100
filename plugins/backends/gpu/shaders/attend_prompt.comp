// The attention of many queries A to a cache, by the method of flash_attention.glsl. A workgroup
// visits only the keys that some query of its block sees. The launch counts x in blocks of queries.
//
// Features: subgroups
#include "cached_attention.glsl"
#define OWN_SHARED_QUADS QUERIES
#include "flash_attention.glsl"

#define SIGHTS_START OWN_SHARED_START

// The queries past the last one repeat it.
INLINE Index query_in_block(Bindings io, Index at, int row) {
  at.x = min(at.x + row, params.num_queries - 1);
  return at;
}

INLINE void stage_queries(Bindings io, Index at) {
  for (int i = local_id; i < QUERIES * HEAD_VEC4S; i += WORKGROUP_SIZE) {
    Index query = query_in_block(io, at, DIV(i, HEAD_VEC4S));
    query.channel = 4 * MOD(i, HEAD_VEC4S);
    shared_memory[QUERIES_START + DIV(i, HEAD_VEC4S) * PITCH + MOD(i, HEAD_VEC4S)] =
        as_ints(load_turned(io, query));
  }
  for (int i = local_id; i < QUERIES; i += WORKGROUP_SIZE) {
    shared_memory[SIGHTS_START + i] = sight_of(io, query_in_block(io, at, i));
  }
}

INLINE float biased_in_team(Bindings io, float score, Index at, int query, int key) {
  int row = 4 * team + query;
  return biased(io, score, query_in_block(io, at, row), shared_memory[SIGHTS_START + row], key);
}

INLINE void finish_scores(Bindings io, Index at, int first_key) {
  UNROLL for (int j = 0; j < OWN_KEYS; ++j) {
    int key = first_key + j * LANES + lane;
    vec4 score = scaled(io, registers.scores[j]);
    registers.scores[j] =
        make_vec4(biased_in_team(io, score.x, at, 0, key), biased_in_team(io, score.y, at, 1, key),
                  biased_in_team(io, score.z, at, 2, key), biased_in_team(io, score.w, at, 3, key));
  }
}

INLINE void store_outputs(Bindings io, Index at) {
  vec4 totals = all_reduce(io, OP_ADD, registers.total, LANES, 1);
  at.x += 4 * team;
  at.channel = 4 * lane;
  UNROLL for (int i = 0; i < 4; ++i) {
    if (at.x < params.num_queries && at.channel < launch.result.channels) {
      store(io, at, normalized(io, registers.outputs[i], totals.x));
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
  stage_queries(io, at);
  barrier();
  int first = ANY_TOKENS;
  int end = 0;
  NO_UNROLL for (int i = 0; i < QUERIES; ++i) {
    ivec4 sight = shared_memory[SIGHTS_START + i];
    first = min(first, sight.x);
    end = max(end, sight.y);
  }
  Index block = at;
  block.y = DIV(at.y, params.group_size);
  NO_UNROLL for (block.x = first; block.x < end; block.x += KEYS_PER_BLOCK) {
    block.channel = 0;
    stage(io, SLOT_CACHE, block, end, KEYS_PER_BLOCK, HEAD_VEC4S, BLOCK_START);
    barrier();
    multiply_by_keys(io);
    barrier();
    block.channel = params.key_pitch;
    stage(io, SLOT_CACHE, block, end, KEYS_PER_BLOCK, LANES, BLOCK_START);
    finish_scores(io, at, block.x);
    update_softmax(io);
    barrier();
    multiply_by_values(io);
    barrier();
  }
  store_outputs(io, at);
}
