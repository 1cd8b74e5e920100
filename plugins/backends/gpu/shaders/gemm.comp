// The GEMM that is tiled twice, in shared memory and in registers. gemm_operands.glsl says what it
// computes. Shared memory is double-buffered, so a step takes one barrier, and its loads are in
// flight while the step before it is multiplied:
//
//   for each TILE_M x TILE_N tile of the result                      one workgroup
//     for each step along K
//       write this step from registers to one of the buffers
//       issue the next step's loads; barrier                         no load can sink past that
//       multiply this step                                           MR x NR results a thread
//     apply the post-ops and store
//
// NVIDIA's CUTLASS describes the method in "Efficient GEMM in CUDA". The build with subgroups uses
// none of their operations. It only fixes their size, where a compiler would choose a poor one.
//
// Features: fp16_arithmetic, dot_product, subgroups
#include "gemm_operands.glsl"
#include "gemm_registers.glsl"
#include "gemm_staging.glsl"

// A buffer has a line for each word along K. It holds that word for all the rows of A, and then for
// all the columns of B. One more quad keeps the writes of neighbouring threads in different banks.
#define LINES (QUADS * A_WORDS)
#define B_START (TILE_M / 4)
#define PITCH (B_START + TILE_N_VEC4S + 1)
#define BUFFER (LINES * PITCH)

SHARED_MEMORY(2 * BUFFER);

STRUCT(Registers) {
  SUM_REGISTERS;
  PREFETCH_REGISTERS;
};
DECLARE_REGISTERS;

#include "gemm_prefetch.glsl"
#include "gemm_sums.glsl"

// `first` is where the first line of the thread's quad begins in shared memory.
INLINE void stage_a(Bindings io, Quad quad, int first, int i) {
  ivec4 words = encode_a(io, registers.a[i], registers.rows[i], quad);
  int place = first + DIV(own_row(i), 4);
  REPEAT(word, A_WORDS,
         write_shared_word(io, place + word * PITCH, MOD(own_row(i), 4), component(words, word)))
}

INLINE void stage_b(Bindings io, Quad quad, int first, int i) {
  ivec4 words = encode_b(registers.b[i], quad, own_k(i));
  int place = first + DIV(own_k(i) * A_WORDS, 4) * PITCH + B_START + own_vec4(i);
  if (ARITHMETIC == ARITHMETIC_F16) {
    write_shared_word(io, place, 2 * (own_k(i) & 1), words.x);
    write_shared_word(io, place, 2 * (own_k(i) & 1) + 1, words.y);
  } else {
    shared_memory[place] = words;
  }
}

// `start` is where the buffer begins.
INLINE void stage(Bindings io, Quad quad, int start) {
  REPEAT(i, A_LOADS, stage_a(io, quad, start + own_quad * A_WORDS * PITCH, i))
  REPEAT(i, B_LOADS, stage_b(io, quad, start + own_quad * A_WORDS * PITCH, i))
}

// Multiplies the thread's i-th four rows by its j-th four columns.
INLINE void multiply_block(Bindings io, int i, int j, ivec4 a, ivec4 b) {
  REPEAT(row, 4, multiply_add(io, (4 * i + row) * NR_VEC4S + j, component(a, row), b))
}

INLINE void multiply_columns(Bindings io, int first, int j) {
  ivec4 b = shared_memory[first + B_START + j * THREADS_N + thread_n];
  REPEAT(i, MR / 4, multiply_block(io, i, j, shared_memory[first + i * THREADS_M + thread_m], b))
}

// The micro-kernel: the outer product of one line of a buffer. A thread's rows and columns come in
// fours that are spread over the tile, so neighbouring threads read neighbouring quads.
INLINE void multiply_line(Bindings io, int start, int line) {
  REPEAT(j, NR_VEC4S, multiply_columns(io, start + line * PITCH, j))
}

INLINE void store_sums(Bindings io, Tile tile) {
  UNROLL for (int j = 0; j < NR_VEC4S; ++j) {
    finish_sums(io, j, columns_in_tile(io, tile, own_column(j)), tile.first_quad, tile.end_quad);
  }
  NO_UNROLL for (int i = 0; i < MR; ++i) {
    store_next_row(io, tile, 4 * (DIV(i, 4) * THREADS_M + thread_m) + MOD(i, 4));
  }
}

INLINE void multiply_tile(Bindings io, Tile tile) {
  begin_prefetching(io, tile);
  Quad quad = prefetch_step(io, tile, tile.first_quad);
  int start = 0;
  NO_UNROLL for (int first = tile.first_quad; first < tile.end_quad; first += QUADS) {
    stage(io, quad, start);
    quad = prefetch_step(io, tile, first + QUADS);
    barrier();
    REPEAT(line, LINES, multiply_line(io, start, line))
    start = BUFFER - start;
  }
}

INLINE void compute(Bindings io) {
  BIND_REGISTERS(io);
  Tile tile = tile_of_workgroup(io);
  clear_sums(io);
  multiply_tile(io, tile);
  store_sums(io, tile);
}
