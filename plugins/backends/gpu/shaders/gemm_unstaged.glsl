// Multiplies a thread's MR rows by its NR columns straight from global memory, through the caches.
// The loop over the taps is outside that over their channels, so the inner one only adds offsets.
#include "gemm_operands.glsl"
#include "gemm_registers.glsl"

STRUCT(Registers) {
  SUM_REGISTERS;
  Row rows[MR];
  Columns columns[NR_VEC4S];
  ivec4 a[MR];
  ivec4 b[NR_VEC4S * B_ROWS];
};
DECLARE_REGISTERS;

#include "gemm_sums.glsl"

INLINE void multiply_quad(Bindings io, Quad quad) {
  UNROLL for (int i = 0; i < MR; ++i) {
    registers.a[i] = fetch_a(io, registers.rows[i], quad);
  }
  UNROLL for (int j = 0; j < NR_VEC4S; ++j) {
    // Each row's address follows from the last by one addition.
    Columns columns = registers.columns[j];
    columns.first += quad.b_offset;
    UNROLL for (int k = 0; k < B_ROWS; ++k) {
      registers.b[j * B_ROWS + k] = fetch_row_of_b(io, columns, quad, k);
      columns.first += b_row_stride;
    }
  }
  UNROLL for (int i = 0; i < NUM_SUMS; ++i) {
    ivec4 a = encode_a(io, registers.a[i / NR_VEC4S], registers.rows[i / NR_VEC4S], quad);
    UNROLL for (int word = 0; word < A_WORDS; ++word) {
      ivec4 b = encode_b(registers.b[i % NR_VEC4S * B_ROWS + word], quad, word);
      multiply_add(io, i, component(a, word), b);
    }
  }
}

// Adds the quads from `number` to `end`, for the rows and the columns in the registers.
INLINE void multiply_quads(Bindings io, int number, int end) {
  NO_UNROLL while (number < end) {
    int left_in_tap = params.by_quads_per_tap.value - modulo(number, params.by_quads_per_tap);
    int count = min(left_in_tap, end - number);
    Quad quad = quad_at(io, number, end);
    NO_UNROLL for (int i = 0; i < count; ++i) {
      multiply_quad(io, quad);
      quad = advanced(io, quad, 1);
    }
    number += count;
  }
}
