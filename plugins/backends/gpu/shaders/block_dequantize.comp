// Weights that are quantised in blocks, from the bytes A, the scales B and the zero points C:
//
//   result[..., k] = (code[..., k] - C[..., k / BLOCK]) * B[..., k / BLOCK]
#include "post_ops.glsl"

SHARED_MEMORY(1);

CONSTANT(BITS, 4);
CONSTANT(BLOCK, 32);
CONSTANT(HAS_ZEROS, 0);

INLINE float read_along_row(Bindings io, int slot, Index at, int channel) {
  at.channel = channel;
  return read_float(io, slot, address(launch.inputs[slot], at));
}

INLINE float weight_at(Bindings io, Index at, int component) {
  int k = min(at.channel + component, launch.extents.channel - 1);
  int codes = int(read_along_row(io, SLOT_A, at, DIV(k, 8 / BITS)));
  float code = float(codes >> MOD(k, 8 / BITS) * BITS & ((1 << BITS) - 1));
  float zero = float(1 << (BITS - 1));
  if (HAS_ZEROS != 0) {
    zero = read_along_row(io, SLOT_C, at, DIV(k, BLOCK));
  }
  return (code - zero) * read_along_row(io, SLOT_B, at, DIV(k, BLOCK));
}

INLINE void compute_item(Bindings io) {
  Index at = index_of(io, global_id);
  store_with_post_ops(io, at,
                      make_vec4(weight_at(io, at, 0), weight_at(io, at, 1), weight_at(io, at, 2),
                                weight_at(io, at, 3)));
}

A_THREAD_FOR_EACH_ITEM
