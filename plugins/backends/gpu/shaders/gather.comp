// Gathers from the table A at the indices in B. Both are viewed with the result's axes, and the
// indexed axis of A has the stride `index_stride`.
//
// An index that is out of range is clamped here, and check_indices.comp reports it.
#include "post_ops.glsl"

SHARED_MEMORY(1);

// Returns the address in A of one component of the result's vec4.
int source_address(Bindings io, Index at, int component) {
  at.channel = min(at.channel + component, params.extents.channel - 1);
  int index = read_integer(io, SLOT_B, address(params.inputs[SLOT_B], at)).low;
  index = clamp(index < 0 ? index + params.index_limit : index, 0, params.index_limit - 1);
  return address(params.inputs[SLOT_A], at) + index * params.index_stride;
}

void compute(Bindings io) {
  if (global_id >= params.num_items) {
    return;
  }
  Index at = index_of(io, global_id);
  TensorDesc table = params.inputs[SLOT_A];
  vec4 value;
  if (params.inputs[SLOT_B].strides.channel == 0) {
    // One index serves all four channels, as in an embedding lookup.
    value = load_from(io, SLOT_A, table, source_address(io, at, 0), at.channel);
  } else {
    value = make_vec4(read_float(io, SLOT_A, table.storage, source_address(io, at, 0)),
                      read_float(io, SLOT_A, table.storage, source_address(io, at, 1)),
                      read_float(io, SLOT_A, table.storage, source_address(io, at, 2)),
                      read_float(io, SLOT_A, table.storage, source_address(io, at, 3)));
  }
  store_with_post_ops(io, at, value);
}
