// A chain on its own: elementwise work, and copies from any strides to any others.
#include "post_ops.glsl"

SHARED(1);

float converted(Launch k, Index at, int lane) {
  at.channel = min(at.channel + lane, task.extents.channel - 1);
  Integer value = read_integer(k, SLOT_A, address(task.inputs[SLOT_A], at));
  return fits_a_word(value) ? float(value.low)
                            : float(value.high) * 4294967296.0f + float(uint(value.low));
}

void compute(Launch k) {
  if (item_number >= task.items) {
    return;
  }
  Index at = index_of(k, item_number);
  vec4 value;
  if (task.inputs[SLOT_A].storage >= STORED_I32) {
    value = quad(converted(k, at, 0), converted(k, at, 1), converted(k, at, 2), converted(k, at, 3));
  } else {
    value = load(k, SLOT_A, at);
  }
  finish(k, at, value);
}
