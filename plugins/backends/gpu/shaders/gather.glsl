// Reads A at the indices in B. One that is out of range is clamped, and `check_indices` reports it.
#include "post_ops.glsl"

SHARED(1);

int source_of(Launch k, Index at, int lane) {
  at.channel = min(at.channel + lane, task.extents.channel - 1);
  int index = read_integer(k, SLOT_B, address(task.inputs[SLOT_B], at)).low;
  index = clamp(index < 0 ? index + task.index_limit : index, 0, task.index_limit - 1);
  return address(task.inputs[SLOT_A], at) + index * task.index_step;
}

void compute(Launch k) {
  if (item_number >= task.items) {
    return;
  }
  Index at = index_of(k, item_number);
  Operand table = task.inputs[SLOT_A];
  vec4 value;
  if (task.inputs[SLOT_B].strides.channel == 0) {
    value = load_from(k, SLOT_A, table, source_of(k, at, 0), at.channel);
  } else {
    value = quad(read_one(k, SLOT_A, table.storage, source_of(k, at, 0)),
                 read_one(k, SLOT_A, table.storage, source_of(k, at, 1)),
                 read_one(k, SLOT_A, table.storage, source_of(k, at, 2)),
                 read_one(k, SLOT_A, table.storage, source_of(k, at, 3)));
  }
  finish(k, at, value);
}
