// Reads the weights that linear.h describes, four columns at a time.
#include "linear.h"
#define OWN_PARAMS LinearParams
#include "post_ops.glsl"

CONSTANT(BITS, 0);  // The size of a code, or 0 if the weights are floats.
CONSTANT(HAS_ZEROS, 0);

#define CODE_BITS (BITS == 0 ? 32 : BITS)
#define ROWS_PER_LINE (32 / CODE_BITS)
#define CODE_MASK ((1 << BITS) - 1)
#define MIDDLE_CODE ((1 << BITS) >> 1)

// The lines are whole, aligned vec4s.
INLINE ivec4 fetch_line(Bindings io, int slot, int line, int column) {
  TensorDesc weights = launch.inputs[slot];
  return fetch(io, slot, weights.offset + line * weights.strides.x + column, 4);
}

INLINE vec4 scales_of(Bindings io, int slot, int line, int column) {
  int block = quotient(line, params.by_lines_per_block);
  return as_floats(fetch_line(io, slot, params.num_lines + block, column));
}

INLINE vec4 zeros_of(Bindings io, int slot, int line, int column) {
  int block = quotient(line, params.by_lines_per_block);
  return as_floats(fetch_line(io, slot, params.num_lines + params.num_blocks + block, column));
}
