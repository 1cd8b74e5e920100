// Turns the packed weights B into a K x N matrix of floats, for a GEMM of many rows.
#include "packed_weights.glsl"

SHARED_MEMORY(1);

INLINE void compute_item(Bindings io) {
  Index at = index_of(io, global_id);
  int line = DIV(at.x, ROWS_PER_LINE);
  ivec4 words = fetch_line(io, SLOT_B, line, at.channel);
  vec4 codes = to_floats(words >> MOD(at.x, ROWS_PER_LINE) * BITS & CODE_MASK);
  vec4 zeros = splat(float(MIDDLE_CODE));
  if (HAS_ZEROS != 0) {
    zeros = zeros_of(io, SLOT_B, line, at.channel);
  }
  store(io, at, (codes - zeros) * scales_of(io, SLOT_B, line, at.channel));
}

A_THREAD_FOR_EACH_ITEM
