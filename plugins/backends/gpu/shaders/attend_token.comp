// The attention of one token's queries A to a cache, split along the keys. This is Flash-Decoding,
// of Dao and others (2023).
//
// A workgroup serves four query heads that share a head of the cache, so it reads each key and each
// value once for all four. They are the components of its vec4s. The keys that they see are cut
// into tiles, which the splits take in turn. For each tile, a thread scores one key. Teams of LANES
// threads then add the weighted values, with a vec4 of channels in each lane.
//
// The result has, for each split along `group`, a query's running o of flash_attention.glsl, and
// then a vec4 that starts with its m and its l. merge_splits.comp finishes the work. The launch
// counts y in fours of query heads.
//
// Features: subgroups
#include "cached_attention.glsl"

CONSTANT(LANES, 16);
CONSTANT(HEAD_VEC4S, 16);  // The length of a query and of a key.
CONSTANT(DEPTH, 8);        // So many loads of a thread are in flight together. It divides LANES.

#define TEAMS (WORKGROUP_SIZE / LANES)
#define lane MOD(local_id, LANES)
#define team DIV(local_id, LANES)

// Shared memory has room for the all-reduce, a tile's exponentials, the sights and the queries.
#define PITCH ((HEAD_VEC4S + DEPTH - 1) / DEPTH * DEPTH)
#define POWERS_START WORKGROUP_SIZE
#define SIGHTS_START (2 * WORKGROUP_SIZE)
#define QUERIES_START (SIGHTS_START + 4)

SHARED_MEMORY(QUERIES_START + 4 * PITCH);

#include "all_reduce.glsl"

STRUCT(Registers) {
  vec4 largest;
  vec4 total;  // This is the thread's own part of l.
  vec4 outputs[4];
};
DECLARE_REGISTERS;

// The heads past the last one of the group repeat it.
INLINE Index query_of(Bindings io, Index first, int count, int i) {
  first.y += min(i, count - 1);
  return first;
}

INLINE void stage_queries(Bindings io, Index first, int count) {
  ivec4 sight = sight_of(io, query_of(io, first, count, local_id));
  for (int i = local_id; i < 4 * PITCH; i += WORKGROUP_SIZE) {
    Index query = query_of(io, first, count, DIV(i, PITCH));
    query.channel = 4 * MOD(i, PITCH);
    shared_memory[QUERIES_START + i] = as_ints(load_turned(io, query));
  }
  if (local_id < 4) {
    shared_memory[SIGHTS_START + local_id] = sight;
  }
}

INLINE float product_with(Bindings io, int query, int d, vec4 key) {
  return dot(as_floats(shared_memory[QUERIES_START + query * PITCH + d]), key);
}

INLINE vec4 multiply_by_key(Bindings io, Index key) {
  vec4 sums = ZERO;
  NO_UNROLL for (int first = 0; first < PITCH; first += DEPTH) {
    UNROLL for (int i = 0; i < DEPTH; ++i) {
      int d = first + i;
      key.channel = 4 * d;
      vec4 part = load_or_zero(io, SLOT_CACHE, key, d < HEAD_VEC4S);
      sums += make_vec4(product_with(io, 0, d, part), product_with(io, 1, d, part),
                        product_with(io, 2, d, part), product_with(io, 3, d, part));
    }
  }
  return sums;
}

INLINE void update_softmax(Bindings io, vec4 scores) {
  vec4 largest = all_reduce(io, OP_MAX, fmax(registers.largest, scores), WORKGROUP_SIZE, 1);
  vec4 shift = where(equal(largest, splat(-INFINITY)), ZERO, largest);
  vec4 decay = exponential(registers.largest - shift);
  vec4 power = exponential(scores - shift);
  registers.largest = largest;
  registers.total = registers.total * decay + power;
  registers.outputs[0] *= decay.x;
  registers.outputs[1] *= decay.y;
  registers.outputs[2] *= decay.z;
  registers.outputs[3] *= decay.w;
  shared_memory[POWERS_START + local_id] = as_ints(power);
}

INLINE void multiply_by_values(Bindings io, Index tile, int end) {
  Index at = tile;
  at.channel = params.key_pitch + 4 * lane;
  NO_UNROLL for (int first = 0; first < LANES; first += DEPTH) {
    UNROLL for (int i = 0; i < DEPTH; ++i) {
      int key = (first + i) * TEAMS + team;
      at.x = tile.x + key;
      vec4 value = load_or_zero(io, SLOT_CACHE, at, at.x < end);
      vec4 power = as_floats(shared_memory[POWERS_START + key]);
      registers.outputs[0] += power.x * value;
      registers.outputs[1] += power.y * value;
      registers.outputs[2] += power.z * value;
      registers.outputs[3] += power.w * value;
    }
  }
}

INLINE void store_partial_results(Bindings io, Index at, int count) {
  vec4 totals = all_reduce(io, OP_ADD, registers.total, WORKGROUP_SIZE, 1);
  REPEAT(i, 4, registers.outputs[i] = all_reduce(io, OP_ADD, registers.outputs[i], TEAMS, LANES))
  vec4 largest = registers.largest;
  int last = launch.result.channels - 4;
  at.channel = min(4 * local_id, last);
  UNROLL for (int i = 0; i < 4; ++i) {
    if (i < count && 4 * local_id <= last) {
      store(io, at,
            at.channel < last ? registers.outputs[i] : make_vec4(largest.x, totals.x, 0.0f, 0.0f));
    }
    largest = largest.yzwx;
    totals = totals.yzwx;
    ++at.y;
  }
}

INLINE float biased_of_head(Bindings io, float score, Index at, int count, int i, int key) {
  return biased(io, score, query_of(io, at, count, i), shared_memory[SIGHTS_START + i], key);
}

INLINE void compute(Bindings io) {
  BIND_REGISTERS(io);
  Index at = pixel_of(io, workgroup_id);
  int fours = (params.group_size + 3) >> 2;
  Index tile = at;
  tile.y = DIV(at.y, fours);
  int in_group = 4 * (at.y - tile.y * fours);
  int count = min(params.group_size - in_group, 4);
  at.y = tile.y * params.group_size + in_group;

  stage_queries(io, at, count);
  barrier();
  int first = ANY_TOKENS;
  int end = 0;
  UNROLL for (int i = 0; i < 4; ++i) {
    registers.outputs[i] = ZERO;
    first = min(first, shared_memory[SIGHTS_START + i].x);
    end = max(end, shared_memory[SIGHTS_START + i].y);
  }
  registers.largest = splat(-INFINITY);
  registers.total = ZERO;

  int stride = params.num_splits * WORKGROUP_SIZE;
  NO_UNROLL for (tile.x = first + at.group * WORKGROUP_SIZE; tile.x < end; tile.x += stride) {
    int own = tile.x + local_id;
    Index key = tile;
    key.x = min(own, end - 1);
    vec4 scores = scaled(io, multiply_by_key(io, key));
    update_softmax(io, make_vec4(biased_of_head(io, scores.x, at, count, 0, own),
                                 biased_of_head(io, scores.y, at, count, 1, own),
                                 biased_of_head(io, scores.z, at, count, 2, own),
                                 biased_of_head(io, scores.w, at, count, 3, own)));
    barrier();
    multiply_by_values(io, tile, end);
    barrier();
  }
  store_partial_results(io, at, count);
}
