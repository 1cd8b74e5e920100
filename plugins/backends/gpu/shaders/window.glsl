// Windows that keep channels apart: depthwise convolution, whose weights are B, and the poolings.
#include "post_ops.glsl"

SHARED(1);

bool is_counted(Slide slide, int cell) {
  return cell >= slide.counted_begin && cell < slide.counted_end;
}

void compute(Launch k) {
  if (item_number >= task.items) {
    return;
  }
  Index at = index_of(k, item_number);
  Slide along_y = task.along_y;
  Slide along_x = task.along_x;
  int mode = task.mode;
  vec4 largest = splat(-INFINITY);
  Sum sum = empty_sum();
  int counted = 0;
  Index cell = at;
  Index tap = at;
  for (tap.y = 0; tap.y < along_y.taps; ++tap.y) {
    cell.y = at.y * along_y.stride + tap.y * along_y.dilation - along_y.before;
    for (tap.x = 0; tap.x < along_x.taps; ++tap.x) {
      cell.x = at.x * along_x.stride + tap.x * along_x.dilation - along_x.before;
      counted += is_counted(along_y, cell.y) && is_counted(along_x, cell.x) ? 1 : 0;
      if (uint(cell.y) < uint(along_y.cells) && uint(cell.x) < uint(along_x.cells)) {
        vec4 value = load(k, SLOT_A, cell);
        if (mode == MODE_DEPTHWISE) {
          sum = with_term(sum, value * load(k, SLOT_B, tap));
        } else if (mode == MODE_MAX_POOL) {
          largest = pick(lessThan(largest, value), value, largest);  // A NaN is passed over.
        } else {
          sum = with_term(sum, value);
        }
      }
    }
  }
  vec4 total = mode == MODE_MAX_POOL ? largest : total_of(sum);
  if (mode == MODE_AVERAGE_POOL) {
    total = counted > 0 ? total / float(counted) : splat(NAN);
  }
  finish(k, at, total);
}
