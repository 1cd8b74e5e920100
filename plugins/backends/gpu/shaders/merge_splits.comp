// Finishes the attention whose splits attend_token.comp has left in A:
//
//   m      = max over the splits s of m[s]
//   result = sum of o[s] * exp(m[s] - m)  /  sum of l[s] * exp(m[s] - m)
#include "cached_attention.glsl"

SHARED_MEMORY(1);

CONSTANT(DEPTH, 8);  // So many splits are loaded together.

STRUCT(Registers) {
  vec4 statistics[DEPTH];
};
DECLARE_REGISTERS;

INLINE vec4 load_of_split(Bindings io, Index at, int split) {
  at.group = split;
  return load_or_zero(io, SLOT_A, at, split < params.num_splits);
}

INLINE void compute_item(Bindings io) {
  BIND_REGISTERS(io);
  Index at = index_of(io, global_id);
  Index last = at;
  last.channel = launch.inputs[SLOT_A].channels - 4;
  float largest = -INFINITY;
  float total = 0.0f;
  vec4 outputs = ZERO;
  NO_UNROLL for (int first = 0; first < params.num_splits; first += DEPTH) {
    float before = largest;
    UNROLL for (int i = 0; i < DEPTH; ++i) {
      vec4 statistics = load_of_split(io, last, first + i);
      statistics.x = first + i < params.num_splits ? statistics.x : -INFINITY;
      registers.statistics[i] = statistics;
      largest = fmax(largest, statistics.x);
    }
    float shift = largest == -INFINITY ? 0.0f : largest;
    float decay = exp(before - shift);
    total *= decay;
    outputs *= decay;
    UNROLL for (int i = 0; i < DEPTH; ++i) {
      float weight = exp(registers.statistics[i].x - shift);
      total += weight * registers.statistics[i].y;
      outputs += weight * load_of_split(io, at, first + i);
    }
  }
  store(io, at, normalized(io, outputs, total));
}

A_THREAD_FOR_EACH_ITEM
