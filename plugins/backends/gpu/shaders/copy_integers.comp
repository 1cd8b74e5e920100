// Copies an int32 or int64 tensor from any strides to any others. elementwise.comp copies floats.
#include "tensors.glsl"

SHARED_MEMORY(1);

void compute(Bindings io) {
  if (global_id >= params.num_items) {
    return;
  }
  Index at = index_of(io, global_id);
  for (int end = min(at.channel + 4, params.extents.channel); at.channel < end; ++at.channel) {
    Int64 value = read_integer(io, SLOT_A, address(params.inputs[SLOT_A], at));
    int element = address(params.result, at);
    if (params.result.storage == STORAGE_I64) {
      write_word(io, 2 * element, value.low);
      write_word(io, 2 * element + 1, value.high);
    } else {
      write_word(io, element, value.low);
    }
  }
}
