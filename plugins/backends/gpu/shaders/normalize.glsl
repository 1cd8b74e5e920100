// Softmax, layer norm and RMS norm along the axis `outer`. The line is shifted by its maximum or its
// mean first, so that nothing overflows or cancels.
#include "row_reduction.glsl"

void compute(Launch k) {
  Line line = line_of(k);
  bool is_softmax = task.mode == MODE_SOFTMAX;
  float count = float(task.extents.outer);
  vec4 shift = reduced(k, line, is_softmax ? OP_MAX : OP_ADD);
  if (!is_softmax) {
    shift = task.mode == MODE_LAYER_NORM ? shift / count : ZERO;
  }

  Sum sum = empty_sum();
  for (Index at = line.at; at.outer < line.count; at.outer += task.lanes) {
    vec4 value = load(k, SLOT_A, at) - shift;
    sum = with_term(sum, is_softmax ? exponential(value) : value * value);
  }
  vec4 total = across_lanes(k, line, OP_ADD, total_of(sum));
  vec4 divisor = is_softmax ? total : sqrt(total / count + task.number);

  for (Index at = line.at; at.outer < line.count; at.outer += task.lanes) {
    vec4 value = load(k, SLOT_A, at) - shift;
    finish(k, at, (is_softmax ? exponential(value) : value) / divisor);
  }
}
