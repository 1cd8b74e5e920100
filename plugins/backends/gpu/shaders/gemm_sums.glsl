// One thread's MR x NR sums, and the multiply-add of each arithmetic. The shader's Registers must
// have the members of SUM_REGISTERS, from gemm_registers.glsl.
//
// Products of fp16 go straight to the fp32 sums, by a mixed-precision multiply-add.
// Products of int8 are summed exactly, and the zero point z of A is taken out at the end:
//
//   sum of (a - z) * b  =  sum of a * b  -  z * sum of b
//
// The sums of B from its first row on are precomputed. They follow its last row.

INLINE int component(ivec4 words, int i) {
  return i == 0 ? words.x : i == 1 ? words.y : i == 2 ? words.z : words.w;
}

INLINE void clear_sums(Bindings io) {
  REPEAT(i, NUM_SUMS, registers.sums[i] = ZERO)
  REPEAT(i, NUM_SUMS, registers.integer_sums[i] = make_ivec4(0, 0, 0, 0))
}

// Multiplies one word of A by the same rows of four columns of B. For fp16 those are two rows.
INLINE void multiply_add(Bindings io, int i, int a, ivec4 b) {
#if FP16_ARITHMETIC
  vec4 pair = to_floats(as_halves(make_ivec4(a, a, a, a).xy));
  registers.sums[i] = multiply_and_add(pair.xxxx, to_floats(as_halves(b.xy)), registers.sums[i]);
  registers.sums[i] = multiply_and_add(pair.yyyy, to_floats(as_halves(b.zw)), registers.sums[i]);
#elif DOT_PRODUCT
  registers.integer_sums[i] += make_ivec4(dot_of_bytes(a, b.x), dot_of_bytes(a, b.y),
                                          dot_of_bytes(a, b.z), dot_of_bytes(a, b.w));
#else
  registers.sums[i] = multiply_and_add(splat(intBitsToFloat(a)), as_floats(b), registers.sums[i]);
#endif
}

// Returns the sums of an 8-bit B over the quads before `end`, a multiple of QUADS_PER_SUM or the
// last.
INLINE ivec4 sums_of_b(Bindings io, Columns columns, int end) {
  int row = params.num_quads + DIV(end + QUADS_PER_SUM - 1, QUADS_PER_SUM);
  return fetch_access(io, SLOT_B, columns.first + row * launch.by_vec4s.value, 4);
}

// Leaves the j-th vec4 of each row in the fp32 sums. They are over the quads from `first` to `end`.
INLINE void finish_sums(Bindings io, int j, Columns columns, int first, int end) {
  if (ARITHMETIC == ARITHMETIC_I8) {
    ivec4 of_b = sums_of_b(io, columns, end) - sums_of_b(io, columns, first);
    UNROLL for (int row = 0; row < MR; ++row) {
      int i = row * NR_VEC4S + j;
      registers.sums[i] = to_floats(registers.integer_sums[i] - signed_zero_point(io) * of_b);
    }
  }
}

// Stores the first row of the sums, and moves the others up. So a loop over the rows needs only one
// copy of the post-ops, and no array that is indexed by a variable, which would leave the
// registers.
INLINE void store_next_row(Bindings io, Tile tile, int row) {
  UNROLL for (int j = 0; j < NR_VEC4S; ++j) {
    store_in_tile(io, tile, row, own_column(j), registers.sums[j]);
  }
  REPEAT(i, NUM_SUMS - NR_VEC4S, registers.sums[i] = registers.sums[i + NR_VEC4S])
}
