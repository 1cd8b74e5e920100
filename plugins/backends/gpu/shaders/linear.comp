// A few rows A times a large constant matrix B, in one dispatch whose time is that of reading B:
//
//   result = post_ops(x B)                  or, with a partner P, post_ops(x B) * (x P)
//   x      = A                              or, with a norm, A / sqrt(mean(A^2) + epsilon) * gains
//
// The partner makes a gated linear unit, such as SwiGLU (Shazeer, 2020). The norm's divisor is the
// same for a whole row, so it is applied to the finished sums.
//
// A workgroup has one row and 4 * THREADS_N columns. The other threads of a column are its lanes
// along K, and each takes every LANES_K-th *run* of lines. A run lies within one block of codes.
//
// Features: subgroups
#include "packed_weights.glsl"

CONSTANT(THREADS_N, 4);
CONSTANT(RUN, 4);    // The lines of a run. It is 4 for floats.
CONSTANT(DEPTH, 1);  // So many runs of a thread are in flight together.
CONSTANT(PREFETCHES, 0);  // If this is 1, a barrier keeps all their loads before their arithmetic.
CONSTANT(HAS_NORM, 0);
CONSTANT(HAS_GAINS, 0);
CONSTANT(HAS_PARTNER, 0);

#define LANES_K (WORKGROUP_SIZE / THREADS_N)
#define RUN_QUADS (RUN * ROWS_PER_LINE / 4)
#define LINE_QUADS (BITS == 0 ? 1 : ROWS_PER_LINE / 4)

// In the registers, the partner's runs follow those of B.
#define RUNS (DEPTH * (1 + HAS_PARTNER))
#define PARTNER_RUN(run) (DEPTH * HAS_PARTNER + (run))

// The lanes of a subgroup add their sums by shuffles, and each of these teams shares one.
#if SUBGROUPS
#define TEAM_SIZE (SUBGROUP_SIZE > THREADS_N ? SUBGROUP_SIZE : THREADS_N)
#else
#define TEAM_SIZE THREADS_N
#endif
#define TEAMS (WORKGROUP_SIZE / TEAM_SIZE)
#define SHARED_SUMS (TEAMS * THREADS_N)

SHARED_MEMORY(3 * SHARED_SUMS);

STRUCT(Registers) {
  ivec4 lines[RUNS * RUN];
  vec4 scales[RUNS];
  vec4 zeros[RUNS];
  vec4 x[DEPTH * RUN_QUADS];
  vec4 sums;
  vec4 partner_sums;
  vec4 squares;
};
DECLARE_REGISTERS;

// Returns row i of a line of codes, less the middle code. A conversion from an integer is slow, so
// the code becomes part of the significand of a float whose unit is the code's lowest bit.
INLINE vec4 centred_codes(ivec4 words, int i) {
  int place = i * BITS & 15;
  ivec4 codes = (i * BITS < 16 ? words : words >> 16) & (CODE_MASK << place);
  return as_floats(codes | (150 - place) << 23) - float((1 << (23 - place)) + MIDDLE_CODE);
}

INLINE vec4 row_of_codes(ivec4 words, int i, vec4 offsets) {
  return HAS_ZEROS != 0 ? centred_codes(words, i) + offsets : centred_codes(words, i);
}

INLINE vec4 multiply_codes(Bindings io, int run) {
  vec4 offsets = float(MIDDLE_CODE) - registers.zeros[run];
  vec4 sum = ZERO;
  UNROLL for (int i = 0; i < RUN_QUADS; ++i) {
    ivec4 words = registers.lines[run * RUN + i / LINE_QUADS];
    vec4 x = registers.x[run % DEPTH * RUN_QUADS + i];
    int row = 4 * (i % LINE_QUADS);
    sum += x.x * row_of_codes(words, row, offsets);
    sum += x.y * row_of_codes(words, row + 1, offsets);
    sum += x.z * row_of_codes(words, row + 2, offsets);
    sum += x.w * row_of_codes(words, row + 3, offsets);
  }
  return sum * registers.scales[run];
}

INLINE vec4 multiply_floats(Bindings io, int slot, int run) {
  vec4 x = registers.x[run % DEPTH];
  return x.x * decode(slot, registers.lines[run * RUN]) +
         x.y * decode(slot, registers.lines[run * RUN + 1 % RUN]) +
         x.z * decode(slot, registers.lines[run * RUN + 2 % RUN]) +
         x.w * decode(slot, registers.lines[run * RUN + 3 % RUN]);
}

// A run past the last one reads the first, and counts for nothing.
INLINE void fetch_weights(Bindings io, int slot, int run, int first, int column) {
  first = first < params.num_lines ? first : 0;
  REPEAT(i, RUN, registers.lines[run * RUN + i] = fetch_line(io, slot, first + i, column))
  registers.scales[run] = ONE;
  registers.zeros[run] = ZERO;
  if (BITS != 0) {
    registers.scales[run] = scales_of(io, slot, first, column);
  }
  if (HAS_ZEROS != 0) {
    registers.zeros[run] = zeros_of(io, slot, first, column);
  }
}

INLINE vec4 multiply_run(Bindings io, int slot, int run, int first) {
  vec4 sum = BITS == 0 ? multiply_floats(io, slot, run) : multiply_codes(io, run);
  return first < params.num_lines ? sum : ZERO;
}

INLINE void load_row(Bindings io, Index at, int run, int first) {
  UNROLL for (int i = 0; i < RUN_QUADS; ++i) {
    at.channel = first * ROWS_PER_LINE + 4 * i;
    vec4 x = load_or_zero(io, SLOT_A, at, true);
    if (HAS_NORM != 0) {
      registers.squares += x * x;
    }
    if (HAS_GAINS != 0) {
      x *= load_or_zero(io, SLOT_GAINS, at, true);
    }
    registers.x[run * RUN_QUADS + i] = x;
  }
}

INLINE void prefetch_run(Bindings io, Index at, int run, int first) {
  fetch_weights(io, SLOT_B, run, first, at.channel);
  if (HAS_PARTNER != 0) {
    fetch_weights(io, SLOT_PARTNER, PARTNER_RUN(run), first, at.channel);
  }
}

INLINE void add_run(Bindings io, Index at, int run, int first) {
  if (PREFETCHES == 0) {
    load_row(io, at, run, first);
    fetch_weights(io, SLOT_B, run, first, at.channel);
  }
  registers.sums += multiply_run(io, SLOT_B, run, first);
  if (HAS_PARTNER != 0) {
    if (PREFETCHES == 0) {
      fetch_weights(io, SLOT_PARTNER, PARTNER_RUN(run), first, at.channel);
    }
    registers.partner_sums += multiply_run(io, SLOT_PARTNER, PARTNER_RUN(run), first);
  }
}

// `part` tells the three kinds of sum apart.
INLINE void share_sum(Bindings io, int part, vec4 sum) {
#if SUBGROUPS
  for (int gap = THREADS_N; gap < SUBGROUP_SIZE; gap *= 2) {
    sum += shuffle_xor(sum, gap);
  }
#endif
  if (MOD(local_id, TEAM_SIZE) < THREADS_N) {
    int place = DIV(local_id, TEAM_SIZE) * THREADS_N + MOD(local_id, THREADS_N);
    shared_memory[part * SHARED_SUMS + place] = as_ints(sum);
  }
}

INLINE vec4 total_of_teams(Bindings io, int part) {
  vec4 total = ZERO;
  for (int i = 0; i < TEAMS; ++i) {
    total += as_floats(shared_memory[part * SHARED_SUMS + i * THREADS_N + local_id]);
  }
  return total;
}

INLINE void store_totals(Bindings io, Index at) {
  float factor = 1.0f;
  if (HAS_NORM != 0) {
    float mean = dot(total_of_teams(io, 2), ONE) / float(launch.inputs[SLOT_A].channels);
    factor = 1.0f / sqrt(mean + params.epsilon);
  }
  vec4 value = with_post_ops(io, at, total_of_teams(io, 0) * factor);
  if (HAS_PARTNER != 0) {
    value *= total_of_teams(io, 1) * factor;
  }
  store(io, at, value);
}

// Neighbouring workgroups take the rows of one tile, so all but one find its weights in a cache.
INLINE void compute(Bindings io) {
  BIND_REGISTERS(io);
  Index at = pixel_of(io, modulo(workgroup_id, params.by_rows));
  int column = 4 * (quotient(workgroup_id, params.by_rows) * THREADS_N + MOD(local_id, THREADS_N));
  at.channel = min(column, (launch.extents.channel - 1) & ~3);
  registers.sums = ZERO;
  registers.partner_sums = ZERO;
  registers.squares = ZERO;
  int own = DIV(local_id, THREADS_N) * RUN;
  int stride = LANES_K * RUN;
  NO_UNROLL for (int first = 0; first < params.num_lines; first += DEPTH * stride) {
    if (PREFETCHES != 0) {
      REPEAT(run, DEPTH, prefetch_run(io, at, run, first + run * stride + own))
      REPEAT(run, DEPTH, load_row(io, at, run, first + run * stride + own))
      barrier();
    }
    REPEAT(run, DEPTH, add_run(io, at, run, first + run * stride + own))
  }
  share_sum(io, 0, registers.sums);
  if (HAS_PARTNER != 0) {
    share_sum(io, 1, registers.partner_sums);
  }
  if (HAS_NORM != 0) {
    share_sum(io, 2, registers.squares);
  }
  barrier();
  if (local_id < THREADS_N && column < launch.extents.channel) {
    store_totals(io, at);
  }
}
