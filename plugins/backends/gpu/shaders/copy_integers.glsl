// Copies integers from any strides to any others.
#include "tensors.glsl"

SHARED(1);

void compute(Launch k) {
  if (item_number >= task.items) {
    return;
  }
  Index at = index_of(k, item_number);
  for (int end = min(at.channel + 4, task.extents.channel); at.channel < end; ++at.channel) {
    Integer value = read_integer(k, SLOT_A, address(task.inputs[SLOT_A], at));
    int element = address(task.result, at);
    if (task.result.storage == STORED_I64) {
      write_word(k, 2 * element, value.low);
      write_word(k, 2 * element + 1, value.high);
    } else {
      write_word(k, element, value.low);
    }
  }
}
