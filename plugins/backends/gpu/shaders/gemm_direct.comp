// The GEMM with no shared memory, for GPUs such as Mali, whose shared memory is only more cached
// global memory. gemm_operands.glsl says what it computes.
//
// Features: dot_product
#include "gemm_unstaged.glsl"

SHARED_MEMORY(1);

#define own_row(i) ((i) * THREADS_M + thread_m)

INLINE void multiply_tile(Bindings io, Tile tile) {
  REPEAT(i, MR, registers.rows[i] = row_in_tile(io, tile, own_row(i)))
  REPEAT(j, NR_VEC4S, registers.columns[j] = columns_in_tile(io, tile, own_column(j)))
  multiply_quads(io, tile.first_quad, tile.end_quad);
  REPEAT(j, NR_VEC4S, finish_sums(io, j, registers.columns[j], tile.first_quad, tile.end_quad))
}

INLINE void compute(Bindings io) {
  BIND_REGISTERS(io);
  Tile tile = tile_of_workgroup(io);
  clear_sums(io);
  // Without this branch, a compiler would keep the parameters that the rows were found by in
  // registers all through the loop, since the stores read them too.
  if (tile.first_quad < tile.end_quad) {
    multiply_tile(io, tile);
  }
  NO_UNROLL for (int i = 0; i < MR; ++i) {
    store_next_row(io, tile, own_row(i));
  }
}
