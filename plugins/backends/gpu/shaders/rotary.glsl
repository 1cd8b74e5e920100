// Rotary positions, RoPE (Su and others, 2021), which turn the queries and the keys as they are
// loaded:
//
//   (a, b) becomes (a cos - b sin, b cos + a sin)

CONSTANT(ROTARY, 0);

// Returns -b for the first channel of a pair, and a for the second.
INLINE float partner_of(Bindings io, Index at, int component) {
  int channel = min(at.channel + component, params.rotary_width - 1);
  int gap = ROTARY == ROTARY_INTERLEAVED ? 1 : params.rotary_width >> 1;
  bool is_first = ROTARY == ROTARY_INTERLEAVED ? (channel & 1) == 0 : channel < gap;
  at.channel = channel + (is_first ? gap : -gap);
  float partner = read_float(io, SLOT_A, address(launch.inputs[SLOT_A], at));
  return is_first ? -partner : partner;
}

// Loads a vec4 of A, whose token must exist. Channels past the last one are 0.
INLINE vec4 load_turned(Bindings io, Index at) {
  vec4 value = load_or_zero(io, SLOT_A, at, true);
  if (ROTARY == ROTARY_NONE) {
    return value;
  }
  vec4 partners = make_vec4(partner_of(io, at, 0), partner_of(io, at, 1), partner_of(io, at, 2),
                            partner_of(io, at, 3));
  vec4 turned = value * load_or_zero(io, SLOT_COSINES, at, true) +
                partners * load_or_zero(io, SLOT_SINES, at, true);
  int count = params.rotary_width - at.channel;
  return make_vec4(count > 0 ? turned.x : value.x, count > 1 ? turned.y : value.y,
                   count > 2 ? turned.z : value.z, count > 3 ? turned.w : value.w);
}
