// Each thread writes one i64: an index of its share that is out of range, or else 0. The indices in
// A are dense, and lie along `channel`.
#include "tensors.glsl"

SHARED(1);

void compute(Launch k) {
  if (item_number >= task.items) {
    return;
  }
  Integer worst;
  worst.low = 0;
  worst.high = 0;
  for (int i = item_number; i < task.extents.channel; i += task.items) {
    Integer index = read_integer(k, SLOT_A, task.inputs[SLOT_A].offset + i);
    if (!fits_a_word(index) || index.low < task.least_index || index.low >= task.index_limit) {
      worst = index;
    }
  }
  write_word(k, 2 * item_number, worst.low);
  write_word(k, 2 * item_number + 1, worst.high);
}
