// Softmax, layer norm and RMS norm along the axis `outer`, in three passes over each row x:
//
//                 1. shift     2. divisor                            3. result
//   softmax       max(x)       sum(exp(x - shift))                   exp(x - shift) / divisor
//   layer norm    mean(x)      sqrt(mean((x - shift)^2) + epsilon)   (x - shift) / divisor
//   RMS norm      0            sqrt(mean(x^2) + epsilon)             x / divisor
//
// This is the "safe softmax" of Milakov and Gimelshein, "Online normalizer calculation for softmax"
// (2018), and the two-pass variance. The shift keeps the exponential from overflowing, and the
// variance from cancelling. A norm's scale and bias are post-ops.
#include "row_reduction.glsl"

void compute(Bindings io) {
  Row row = row_of_thread(io);
  bool is_softmax = params.mode == MODE_SOFTMAX;
  float count = float(params.extents.outer);
  vec4 shift = reduce_row(io, row, is_softmax ? OP_MAX : OP_ADD);
  if (!is_softmax) {
    shift = params.mode == MODE_LAYER_NORM ? shift / count : ZERO;
  }

  BlockedSum sum = empty_sum();
  for (Index at = row.at; at.outer < row.size; at.outer += params.lanes) {
    vec4 value = load(io, SLOT_A, at) - shift;
    sum = add_term(sum, is_softmax ? exponential(value) : value * value);
  }
  vec4 total = reduce_lanes(io, row, OP_ADD, total_of(sum));
  vec4 divisor = is_softmax ? total : sqrt(total / count + params.scalar);

  for (Index at = row.at; at.outer < row.size; at.outer += params.lanes) {
    vec4 value = load(io, SLOT_A, at) - shift;
    store_with_post_ops(io, at, (is_softmax ? exponential(value) : value) / divisor);
  }
}
