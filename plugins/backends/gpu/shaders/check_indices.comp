// Looks for gather indices that are out of range, since a shader cannot raise an error itself.
//
// A holds the indices, densely along `channel`. Thread t checks the indices t, t + num_items and so
// on, and writes one int64: an index that is out of range, or 0 if it found none. The host reads
// those after the run.
#include "tensors.glsl"

SHARED_MEMORY(1);

void compute(Bindings io) {
  if (global_id >= params.num_items) {
    return;
  }
  Int64 offender;
  offender.low = 0;
  offender.high = 0;
  for (int i = global_id; i < params.extents.channel; i += params.num_items) {
    Int64 index = read_integer(io, SLOT_A, params.inputs[SLOT_A].offset + i);
    if (!fits_int32(index) || index.low < params.index_min || index.low >= params.index_limit) {
      offender = index;
    }
  }
  write_word(io, 2 * global_id, offender.low);
  write_word(io, 2 * global_id + 1, offender.high);
}
