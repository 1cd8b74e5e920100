// Several threads, the lanes, share the work along the axis `outer` for one quad of the others.
#include "post_ops.glsl"

SHARED(THREADS);

STRUCT(Line) {
  Index at;    // Its `outer` is this thread's first.
  int count;   // 0 for a thread beyond the last line, which still has to meet the barriers.
  bool exists;
};

Line line_of(Launch k) {
  int within = task.lane_step == 1 ? thread_number / task.lanes : thread_number % task.lane_step;
  int item = group_number * (THREADS / task.lanes) + within;
  Line line;
  line.exists = item < task.items;
  line.count = line.exists ? task.extents.outer : 0;
  line.at = index_of(k, line.exists ? item : 0);
  line.at.outer = thread_number / task.lane_step % task.lanes;
  return line;
}

// Combines the lanes' values, and gives each of them the result.
vec4 across_lanes(Launch k, Line line, int op, vec4 value) {
  shared_quads[thread_number] = value;
  barrier();
  for (int apart = task.lanes / 2; apart > 0; apart /= 2) {
    if (line.at.outer < apart) {
      value = combine(op, value, shared_quads[thread_number + apart * task.lane_step]);
      shared_quads[thread_number] = value;
    }
    barrier();
  }
  value = shared_quads[thread_number - line.at.outer * task.lane_step];
  barrier();
  return value;
}

vec4 reduced(Launch k, Line line, int op) {
  vec4 total = splat(op == OP_ADD ? 0.0f : op == OP_MUL ? 1.0f : op == OP_MAX ? -INFINITY : INFINITY);
  Sum sum = empty_sum();
  for (Index at = line.at; at.outer < line.count; at.outer += task.lanes) {
    vec4 value = load(k, SLOT_A, at);
    if (op == OP_ADD) {
      sum = with_term(sum, value);
    } else {
      total = combine(op, total, value);
    }
  }
  return across_lanes(k, line, op, op == OP_ADD ? total_of(sum) : total);
}
