// One thread's MR x NR sums, and the multiply-add of each arithmetic. The shader's Registers must
// have the members of SUM_REGISTERS, from gemm_registers.glsl.
//
// Products of fp16 are added in fp16 over QUADS_PER_SHORT_SUM quads at most, and then move to the
// fp32 sums. If one of those short sums overflows, its result is computed again wholly in fp32.
// Products of int8 are summed exactly, and the zero point z of A is taken out at the end:
//
//   sum of (a - z) * b  =  sum of a * b  -  z * sum of b
//
// The sums of B from its first row on are precomputed. They follow its last row.

#define QUADS_PER_SHORT_SUM 4

INLINE int component(ivec4 words, int i) {
  return i == 0 ? words.x : i == 1 ? words.y : i == 2 ? words.z : words.w;
}

INLINE void clear_sums(Bindings io) {
  REPEAT(i, NUM_SUMS, registers.sums[i] = ZERO)
  REPEAT(i, NUM_SUMS, registers.integer_sums[i] = make_ivec4(0, 0, 0, 0))
#if FP16_ARITHMETIC
  REPEAT(i, NUM_SUMS, registers.short_sums[i] = to_halves(ZERO))
#endif
}

// Multiplies one word of A by the same rows of four columns of B. For fp16 those are two rows.
INLINE void multiply_add(Bindings io, int i, int a, ivec4 b) {
#if FP16_ARITHMETIC
  f16vec4 pair = as_halves(make_ivec4(a, a, a, a).xy);
  registers.short_sums[i] = fma(pair.xxxx, as_halves(b.xy), registers.short_sums[i]);
  registers.short_sums[i] = fma(pair.yyyy, as_halves(b.zw), registers.short_sums[i]);
#elif DOT_PRODUCT
  registers.integer_sums[i] += make_ivec4(dot_of_bytes(a, b.x), dot_of_bytes(a, b.y),
                                          dot_of_bytes(a, b.z), dot_of_bytes(a, b.w));
#else
  registers.sums[i] = multiply_and_add(splat(intBitsToFloat(a)), as_floats(b), registers.sums[i]);
#endif
}

INLINE void widen_short_sums(Bindings io) {
#if FP16_ARITHMETIC
  REPEAT(i, NUM_SUMS, registers.sums[i] += to_floats(registers.short_sums[i]))
  REPEAT(i, NUM_SUMS, registers.short_sums[i] = to_halves(ZERO))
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

#if FP16_ARITHMETIC
#define floats_in(words) to_floats(as_halves((words).xy))

INLINE float total_of(vec4 x) { return x.x + x.y + x.z + x.w; }

// It stops at sums that are all NaN, so that an input of NaNs does not hold up the device.
INLINE vec4 sum_in_fp32(Bindings io, Tile tile, Row row, Columns columns) {
  vec4 sum = ZERO;
  NO_UNROLL for (int number = tile.first_quad; number < tile.end_quad; ++number) {
    Quad quad = quad_at(io, number, tile.end_quad);
    vec4 a = floats_in(encode_a(io, fetch_a(io, row, quad), row, quad));
    UNROLL for (int k = 0; k < 4; ++k) {
      sum += a.x * floats_in(encode_b(fetch_b(io, columns, quad, k), quad, k));
      a = a.yzwx;
    }
    if (total_of(where(is_nan(sum), ZERO, ONE)) == 0.0f) {
      break;
    }
  }
  return sum;
}
#endif

// No sum of products of finite fp16s is beyond fp32, so one that is not finite is suspect.
INLINE vec4 without_overflow(Bindings io, Tile tile, int row, int column, vec4 sum) {
#if FP16_ARITHMETIC
  if (total_of(where(is_finite(sum), ZERO, ONE)) > 0.0f) {
    sum = sum_in_fp32(io, tile, row_in_tile(io, tile, row), columns_in_tile(io, tile, column));
  }
#endif
  return sum;
}

// Stores the first row of the sums, and moves the others up. So a loop over the rows needs only one
// copy of the post-ops, and no array that is indexed by a variable, which would leave the
// registers.
INLINE void store_next_row(Bindings io, Tile tile, int row) {
  UNROLL for (int j = 0; j < NR_VEC4S; ++j) {
    vec4 sum = without_overflow(io, tile, row, own_column(j), registers.sums[j]);
    store_in_tile(io, tile, row, own_column(j), sum);
  }
  REPEAT(i, NUM_SUMS - NR_VEC4S, registers.sums[i] = registers.sums[i + NR_VEC4S])
}
