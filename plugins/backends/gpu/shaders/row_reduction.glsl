// A parallel tree reduction in shared memory, for reduce.comp and normalize.comp.
//
// A row is all the elements of A along the axis `outer`, for one vec4 of the other axes. Each row
// is shared by `lanes` threads, a power of two, so a workgroup holds WORKGROUP_SIZE / lanes rows:
//
//   partial[lane] = A[lane] op A[lane + lanes] op A[lane + 2 * lanes] ...      serial, in registers
//   for gap = lanes / 2, lanes / 4, ... 1:                                     in shared memory
//     partial[lane] = partial[lane] op partial[lane + gap]   for lane < gap
//
// This is the reduction with sequential addressing and several elements a thread of Mark Harris,
// "Optimizing Parallel Reduction in CUDA" (NVIDIA, 2007).
//
// The host chooses `lane_stride` so that neighbouring threads read neighbouring addresses. It is 1
// if the rows are contiguous. Otherwise the rows of a workgroup are interleaved.
#include "post_ops.glsl"

SHARED_MEMORY(WORKGROUP_SIZE);

STRUCT(Row) {
  Index at;  // This thread's first element, so `at.outer` is its lane.
  int size;  // It is 0 for a thread past the last row, which must still reach the barriers.
  bool exists;
};

Row row_of_thread(Bindings io) {
  int local_row = params.lane_stride == 1 ? local_id / params.lanes : local_id % params.lane_stride;
  int item = workgroup_id * (WORKGROUP_SIZE / params.lanes) + local_row;
  Row row;
  row.exists = item < params.num_items;
  row.size = row.exists ? params.extents.outer : 0;
  row.at = index_of(io, row.exists ? item : 0);
  row.at.outer = local_id / params.lane_stride % params.lanes;
  return row;
}

// Combines the values of a row's lanes, and returns the result to each of them (an all-reduce).
vec4 reduce_lanes(Bindings io, Row row, int opcode, vec4 value) {
  shared_memory[local_id] = value;
  barrier();
  for (int gap = params.lanes / 2; gap > 0; gap /= 2) {
    if (row.at.outer < gap) {
      value = combine(opcode, value, shared_memory[local_id + gap * params.lane_stride]);
      shared_memory[local_id] = value;
    }
    barrier();
  }
  value = shared_memory[local_id - row.at.outer * params.lane_stride];
  barrier();
  return value;
}

// Reduces a whole row of A, and returns the result to each of its lanes.
vec4 reduce_row(Bindings io, Row row, int opcode) {
  vec4 total = splat(opcode == OP_ADD   ? 0.0f
                     : opcode == OP_MUL ? 1.0f
                     : opcode == OP_MAX ? -INFINITY
                                        : INFINITY);
  BlockedSum sum = empty_sum();
  for (Index at = row.at; at.outer < row.size; at.outer += params.lanes) {
    vec4 value = load(io, SLOT_A, at);
    if (opcode == OP_ADD) {
      sum = add_term(sum, value);
    } else {
      total = combine(opcode, total, value);
    }
  }
  return reduce_lanes(io, row, opcode, opcode == OP_ADD ? total_of(sum) : total);
}
