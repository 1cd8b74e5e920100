// The steps of attention with no matrix of scores in memory.
//
// A workgroup keeps a block of queries in shared memory, and passes the keys and the values by them
// in blocks. For each query it updates a running maximum m, a sum l and an output o:
//
//   s  = scale * q K^T + mask            the block's scores
//   m' = max(m, max(s))
//   l  = l * exp(m - m') + sum(exp(s - m'))
//   o  = o * exp(m - m') + exp(s - m') V
//
// The result is o / l. This is FlashAttention-2, of Dao (2023).
//
// LANES threads share four queries, which are the four components of their vec4s. Each lane makes
// the scores of a few keys, and four of the channels. The shader must define OWN_SHARED_QUADS.

CONSTANT(LANES, 16);
CONSTANT(HEAD_VEC4S, 16);  // The length of a query and of a key.
CONSTANT(KEYS_PER_BLOCK, 32);

#define QUERIES (4 * WORKGROUP_SIZE / LANES)
#define OWN_KEYS (KEYS_PER_BLOCK / LANES)

// Shared memory has room for the all-reduce, the queries, a block of keys or of values, and the
// block's exponentials. An odd pitch spreads the rows over the banks.
#define PITCH ((HEAD_VEC4S > LANES ? HEAD_VEC4S : LANES) | 1)
#define QUERIES_START WORKGROUP_SIZE
#define BLOCK_START (QUERIES_START + QUERIES * PITCH)
#define POWERS_START (BLOCK_START + KEYS_PER_BLOCK * PITCH)
#define POWERS_PITCH (KEYS_PER_BLOCK + 1)
#define OWN_SHARED_START (POWERS_START + QUERIES / 4 * POWERS_PITCH)

SHARED_MEMORY(OWN_SHARED_START + OWN_SHARED_QUADS);

#include "all_reduce.glsl"

STRUCT(Registers) {
  vec4 scores[OWN_KEYS];
  vec4 largest;
  vec4 total;       // This is the lane's own part of l.
  vec4 outputs[4];  // Each of these is one query's vec4 of channels.
};
DECLARE_REGISTERS;

#define lane MOD(local_id, LANES)
#define team DIV(local_id, LANES)

// Copies `rows` rows of `vec4s` each to shared memory, from `at` on. Past `end` they are 0.
INLINE void stage(Bindings io, int slot, Index at, int end, int rows, int vec4s, int start) {
  Index first = at;
  for (int i = local_id; i < rows * vec4s; i += WORKGROUP_SIZE) {
    at.x = first.x + DIV(i, vec4s);
    at.channel = first.channel + 4 * MOD(i, vec4s);
    shared_memory[start + DIV(i, vec4s) * PITCH + MOD(i, vec4s)] =
        as_ints(load_or_zero(io, slot, at, at.x < end));
  }
}

INLINE float add_products(float sum, vec4 a, vec4 b) {
  return sum + a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w;
}

INLINE void multiply_by_keys(Bindings io) {
  UNROLL for (int j = 0; j < OWN_KEYS; ++j) {
    registers.scores[j] = ZERO;
  }
  NO_UNROLL for (int d = 0; d < HEAD_VEC4S; ++d) {
    int first = QUERIES_START + 4 * team * PITCH + d;
    UNROLL for (int j = 0; j < OWN_KEYS; ++j) {
      vec4 key = as_floats(shared_memory[BLOCK_START + (j * LANES + lane) * PITCH + d]);
      vec4 sums = registers.scores[j];
      registers.scores[j] =
          make_vec4(add_products(sums.x, as_floats(shared_memory[first]), key),
                    add_products(sums.y, as_floats(shared_memory[first + PITCH]), key),
                    add_products(sums.z, as_floats(shared_memory[first + 2 * PITCH]), key),
                    add_products(sums.w, as_floats(shared_memory[first + 3 * PITCH]), key));
    }
  }
}

INLINE void begin_softmax(Bindings io) {
  registers.largest = splat(-INFINITY);
  registers.total = ZERO;
  UNROLL for (int i = 0; i < 4; ++i) {
    registers.outputs[i] = ZERO;
  }
}

// Turns the scores into exponentials in shared memory, and rescales what has been summed so far.
INLINE void update_softmax(Bindings io) {
  vec4 largest = registers.largest;
  UNROLL for (int j = 0; j < OWN_KEYS; ++j) {
    largest = fmax(largest, registers.scores[j]);
  }
  largest = all_reduce(io, OP_MAX, largest, LANES, 1);

  // While every key so far is masked out, the maximum is no number to subtract.
  vec4 shift = where(equal(largest, splat(-INFINITY)), ZERO, largest);
  vec4 decay = exponential(registers.largest - shift);
  registers.largest = largest;
  registers.total *= decay;
  registers.outputs[0] *= decay.x;
  registers.outputs[1] *= decay.y;
  registers.outputs[2] *= decay.z;
  registers.outputs[3] *= decay.w;
  UNROLL for (int j = 0; j < OWN_KEYS; ++j) {
    vec4 power = exponential(registers.scores[j] - shift);
    registers.total += power;
    shared_memory[POWERS_START + team * POWERS_PITCH + j * LANES + lane] = as_ints(power);
  }
}

INLINE void multiply_by_values(Bindings io) {
  NO_UNROLL for (int first = 0; first < KEYS_PER_BLOCK; first += OWN_KEYS) {
    UNROLL for (int i = 0; i < OWN_KEYS; ++i) {
      vec4 power = as_floats(shared_memory[POWERS_START + team * POWERS_PITCH + first + i]);
      vec4 value = as_floats(shared_memory[BLOCK_START + (first + i) * PITCH + lane]);
      registers.outputs[0] += power.x * value;
      registers.outputs[1] += power.y * value;
      registers.outputs[2] += power.z * value;
      registers.outputs[3] += power.w * value;
    }
  }
}
