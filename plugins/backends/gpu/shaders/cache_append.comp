// Writes the new keys A, once they are turned, and the new values B into the cache, after the
// tokens that each sequence keeps. A thread has one vec4 of a key or of a value.
#include "cached_attention.glsl"

SHARED_MEMORY(1);

// The cache is always fp32. If the model's own has 16 bits, its numbers are rounded to that type.
CONSTANT(ROUNDING, 0);

// Clears the lowest bits of each significand, and rounds to the nearest with ties to even.
INLINE vec4 without_low_bits(vec4 x, int count) {
  ivec4 bits = as_ints(x);
  return as_floats((bits + ((1 << (count - 1)) - 1) + (bits >> count & 1)) & -(1 << count));
}

// An f16 has steps of 2^-24 below 2^-14, and overflows from 65,520 on.
INLINE vec4 rounded_to_f16(vec4 x) {
  vec4 subnormal = roundEven(x * 16777216.0f) * 5.9604644775390625e-8f;
  vec4 finite = where(lessThan(abs(x), splat(6.103515625e-5f)), subnormal, without_low_bits(x, 13));
  return where(lessThan(abs(x), splat(65520.0f)), finite, with_sign_of(x, splat(INFINITY)));
}

INLINE void compute_item(Bindings io) {
  Index at = index_of(io, global_id);
  Index in_values = at;
  in_values.channel = max(at.channel - params.key_pitch, 0);
  vec4 key = load_turned(io, at);
  vec4 value = load_or_zero(io, SLOT_B, in_values, true);
  vec4 stored = at.channel < params.key_pitch ? key : value;
  if (ROUNDING != 0) {
    stored = propagate_nan(
        stored, ROUNDING == ROUND_TO_F16 ? rounded_to_f16(stored) : without_low_bits(stored, 16));
  }
  at.x += start_of(io, at.batch);
  store(io, at, stored);
}

A_THREAD_FOR_EACH_ITEM
