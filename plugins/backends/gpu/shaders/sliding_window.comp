// Depthwise convolution, max pooling and average pooling: the sliding windows that do not mix
// channels. Each thread makes one vec4 of channels, directly from global memory:
//
//   result[y, x, c] = sum over ky, kx of  A[iy, ix, c] * B[ky, kx, c]
//   where iy = y * stride + ky * dilation - pad_begin, and ix likewise
//
// A pooling has no weights B, and takes the maximum or the mean in place of the sum.
#include "post_ops.glsl"

SHARED_MEMORY(1);

bool is_counted(Window window, int position) {
  return position >= window.counted_begin && position < window.counted_end;
}

void compute(Bindings io) {
  if (global_id >= params.num_items) {
    return;
  }
  Index at = index_of(io, global_id);
  Window window_y = params.window_y;
  Window window_x = params.window_x;
  int mode = params.mode;
  vec4 largest = splat(-INFINITY);
  BlockedSum sum = empty_sum();
  int counted = 0;
  Index source = at;
  Index tap = at;
  for (tap.y = 0; tap.y < window_y.taps; ++tap.y) {
    source.y = at.y * window_y.stride + tap.y * window_y.dilation - window_y.pad_begin;
    for (tap.x = 0; tap.x < window_x.taps; ++tap.x) {
      source.x = at.x * window_x.stride + tap.x * window_x.dilation - window_x.pad_begin;
      counted += is_counted(window_y, source.y) && is_counted(window_x, source.x) ? 1 : 0;
      if (uint(source.y) < uint(window_y.input_size) &&
          uint(source.x) < uint(window_x.input_size)) {
        vec4 value = load(io, SLOT_A, source);
        if (mode == MODE_DEPTHWISE) {
          sum = add_term(sum, value * load(io, SLOT_B, tap));
        } else if (mode == MODE_MAX_POOL) {
          largest = where(lessThan(largest, value), value, largest);  // This skips a NaN.
        } else {
          sum = add_term(sum, value);
        }
      }
    }
  }
  vec4 total = mode == MODE_MAX_POOL ? largest : total_of(sum);
  if (mode == MODE_AVERAGE_POOL) {
    total = counted > 0 ? total / float(counted) : splat(NAN);
  }
  store_with_post_ops(io, at, total);
}
