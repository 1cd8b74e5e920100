// What the shaders of `cached_attention` share: which keys a query sees, and with what bias. All
// lengths are read from the table of steps, so the same commands serve a cache as it grows.
#include "cached_attention.h"
#define OWN_PARAMS CachedAttentionParams
#include "post_ops.glsl"
#include "rotary.glsl"

CONSTANT(MASK, 0);
CONSTANT(HAS_SOFTCAP, 0);
CONSTANT(GUARD, 0);

// Returns the position of a sequence's first new token.
INLINE int start_of(Bindings io, int sequence) {
  return read_word(io, SLOT_STEPS, 4 * params.record + RECORD_STARTS + sequence);
}

// A query's *sight* is a quad. It sees the keys from x up to y, and the bias of key k is the word
// z + k * w of the table. If it sees none, x and y widen no other query's range.
INLINE ivec4 sight_of(Bindings io, Index at) {
  ivec4 rows = read_quad(io, SLOT_STEPS, params.record);
  ivec4 row = read_quad(io, SLOT_STEPS, rows.x + at.batch * rows.y + at.y * rows.z + at.x * rows.w);
  int start = start_of(io, at.batch);
  int first = max(row.x, start + at.x - params.lookbehind);
  int end = min(min(row.y, params.mask_keys),
                start + min(params.num_new_keys, at.x + 1 + params.lookahead));
  return make_ivec4(first < end ? first : ANY_TOKENS, first < end ? end : 0, row.z, row.w);
}

INLINE vec4 scaled(Bindings io, vec4 products) {
  vec4 scores = products * params.scale;
  return HAS_SOFTCAP != 0 ? params.softcap * hyperbolic_tangent(scores / params.softcap) : scores;
}

// Adds the mask to the score of the query `at` for one key, which need not exist.
INLINE float biased(Bindings io, float score, Index at, ivec4 sight, int key) {
  bool is_seen = (key >= sight.x ? key : ANY_TOKENS) < sight.y;
  float bias;
  if (MASK == MASK_NONE) {
    int place = sight.z + key * sight.w;
    bias = intBitsToFloat(read_word(io, SLOT_STEPS, is_seen ? place : 0));
  } else {
    at.channel = key;
    int place = address(launch.inputs[SLOT_MASK], at);
    bias = read_float(io, SLOT_MASK, is_seen ? place : 0);
    bias = MASK == MASK_NUMBERS ? bias : bias != 0.0f ? 0.0f : -INFINITY;
  }
  return is_seen ? score + bias : -INFINITY;
}

// Divides a query's weighted values by the sum of the weights, which is 0 if it saw no key.
INLINE vec4 normalized(Bindings io, vec4 outputs, float total) {
  bool has_keys = read_word(io, SLOT_STEPS, 4 * params.record + RECORD_LENGTH) > 0;
  vec4 totals = splat(total);
  vec4 if_blind = GUARD == GUARD_NONE && has_keys ? splat(NAN) : ZERO;
  vec4 result = where(equal(totals, ZERO), if_blind, outputs / totals);
  return where(is_nan(totals), GUARD == GUARD_NAN ? ZERO : totals, result);
}
