// Convolutions and matrix products, as a product of two matrices that are never built.
//
// A row is an (image, y, x), and a column a channel of the result. The depth runs over the taps and,
// within each, over the quads of A's channels. B has its taps along y and x, and A's channels along
// `image`. A workgroup makes a tile of ROWS by COLUMNS, of which each thread holds OWN_ROWS by
// OWN_QUADS in registers. It stages four quads of depth at a time in shared memory, and loads the
// next four while it multiplies.
#include "post_ops.glsl"

#define QUADS (COLUMNS / 4)
#define THREADS_ACROSS (QUADS / OWN_QUADS)
#define THREADS_DOWN (ROWS / OWN_ROWS)

// The threads that load each quad of depth, and how many quads of A and of B each of them loads.
#define LOADERS (THREADS / 4)
#define A_LOADS (ROWS / LOADERS)
#define B_LOADS ((COLUMNS + LOADERS - 1) / LOADERS)

// The two extra quads keep neighbouring threads' writes in different banks.
#define A_PITCH (ROWS + 2)
#define B_PITCH (COLUMNS + 2)
#define B_START (4 * A_PITCH)

SHARED(B_START + 4 * B_PITCH);

// What one thread loads: its rows of A, and its place in the depth.
STRUCT(Loader) {
  int row_address[A_LOADS];
  int row_y[A_LOADS];
  int row_x[A_LOADS];
  int b_address;
  int first_column;
  int tap_y;
  int tap_x;
  int channel;
};

STRUCT(Loaded) {
  vec4 a[A_LOADS];
  vec4 b[B_LOADS];
};

Index at_row(Launch k, Index at, int row) {
  at.x = row % task.extents.x;
  row /= task.extents.x;
  at.y = row % task.extents.y;
  at.image = row / task.extents.y;
  return at;
}

int count_rows(Launch k) { return task.extents.image * task.extents.y * task.extents.x; }

int depth_of_tap(Launch k) { return (task.inputs[SLOT_A].channels + 3) & ~3; }

// Rows beyond the last repeat it, and are never stored.
Loader first_loader(Launch k, Index corner, int first_row, int first_quad) {
  Loader loader;
  loader.first_column = corner.channel;
  corner.channel = 0;
  loader.b_address = address(task.inputs[SLOT_B], corner);
  UNROLL for (int i = 0; i < A_LOADS; ++i) {
    int row = min(first_row + thread_number / 4 + i * LOADERS, count_rows(k) - 1);
    Index at = at_row(k, corner, row);
    loader.row_y[i] = at.y * task.along_y.stride - task.along_y.before;
    loader.row_x[i] = at.x * task.along_x.stride - task.along_x.before;
    at.y = 0;
    at.x = 0;
    loader.row_address[i] = address(task.inputs[SLOT_A], at);
  }
  int depth = 4 * (first_quad + thread_number % 4);
  int tap = depth / max(depth_of_tap(k), 4);
  loader.channel = depth - tap * depth_of_tap(k);
  loader.tap_y = tap / max(task.along_x.taps, 1);
  loader.tap_x = tap - loader.tap_y * task.along_x.taps;
  return loader;
}

Loader advanced(Launch k, Loader loader) {
  for (loader.channel += 16; loader.channel >= depth_of_tap(k); loader.channel -= depth_of_tap(k)) {
    bool wraps = loader.tap_x + 1 == task.along_x.taps;
    loader.tap_x = wraps ? 0 : loader.tap_x + 1;
    loader.tap_y += wraps ? 1 : 0;
  }
  return loader;
}

// What lies in the padding, or beyond the depth or the columns, is 0.
Loaded load_tiles(Launch k, Loader loader) {
  Operand a = task.inputs[SLOT_A];
  Operand b = task.inputs[SLOT_B];
  bool is_within = loader.tap_y < task.along_y.taps;
  Loaded loaded;
  UNROLL for (int i = 0; i < A_LOADS; ++i) {
    int y = loader.row_y[i] + loader.tap_y * task.along_y.dilation;
    int x = loader.row_x[i] + loader.tap_x * task.along_x.dilation;
    loaded.a[i] = ZERO;
    if (is_within && uint(y) < uint(task.along_y.cells) && uint(x) < uint(task.along_x.cells)) {
      int first = loader.row_address[i] + y * a.strides.y + x * a.strides.x +
                  loader.channel * a.strides.channel;
      loaded.a[i] = load_from(k, SLOT_A, a, first, loader.channel);
    }
  }
  UNROLL for (int i = 0; i < B_LOADS; ++i) {
    int part = thread_number / 4 + i * LOADERS;
    int channel = loader.channel + part / QUADS;
    int column = loader.first_column + part % QUADS * 4;
    loaded.b[i] = ZERO;
    if (is_within && part < COLUMNS && channel < a.channels && column < b.channels) {
      int first = loader.b_address + loader.tap_y * b.strides.y + loader.tap_x * b.strides.x +
                  channel * b.strides.image + column * b.strides.channel;
      loaded.b[i] = load_from(k, SLOT_B, b, first, column);
    }
  }
  return loaded;
}

void stage(Launch k, Loaded loaded) {
  int part = thread_number / 4;
  int deep = thread_number % 4;
  UNROLL for (int i = 0; i < A_LOADS; ++i) {
    shared_quads[deep * A_PITCH + part + i * LOADERS] = loaded.a[i];
  }
  UNROLL for (int i = 0; i < B_LOADS; ++i) {
    if (part + i * LOADERS < COLUMNS) {
      shared_quads[B_START + deep * B_PITCH + part + i * LOADERS] = loaded.b[i];
    }
  }
}

STRUCT(Sums) {
  vec4 of[OWN_ROWS * OWN_QUADS];
};

Sums with_staged_products(Launch k, Sums sums) {
  UNROLL for (int deep = 0; deep < 4; ++deep) {
    vec4 b[4 * OWN_QUADS];
    UNROLL for (int i = 0; i < 4 * OWN_QUADS; ++i) {
      b[i] = shared_quads[B_START + deep * B_PITCH + i % 4 * QUADS + i / 4 * THREADS_ACROSS +
                          thread_number % THREADS_ACROSS];
    }
    UNROLL for (int row = 0; row < OWN_ROWS; ++row) {
      vec4 a = shared_quads[deep * A_PITCH + row * THREADS_DOWN + thread_number / THREADS_ACROSS];
      UNROLL for (int i = 0; i < OWN_QUADS; ++i) {
        int sum = row * OWN_QUADS + i;
        sums.of[sum] += a.x * b[4 * i];
        sums.of[sum] += a.y * b[4 * i + 1];
        sums.of[sum] += a.z * b[4 * i + 2];
        sums.of[sum] += a.w * b[4 * i + 3];
      }
    }
  }
  return sums;
}

// The sums are indexed by constants alone, which keeps them in registers, and the loop is not
// unrolled, which keeps one copy of the chain.
void finish_tile(Launch k, Sums sums, Index corner, int first_row) {
  NO_UNROLL for (int row = 0; row < OWN_ROWS; ++row) {
    int number = first_row + row * THREADS_DOWN + thread_number / THREADS_ACROSS;
    Index at = at_row(k, corner, number);
    NO_UNROLL for (int i = 0; i < OWN_QUADS; ++i) {
      at.channel = corner.channel + 4 * (i * THREADS_ACROSS + thread_number % THREADS_ACROSS);
      if (number < count_rows(k) && at.channel < task.extents.channel) {
        finish(k, at, i == 0 ? sums.of[0] : sums.of[OWN_QUADS - 1]);
      }
    }
    UNROLL for (int sum = OWN_QUADS; sum < OWN_ROWS * OWN_QUADS; ++sum) {
      sums.of[sum - OWN_QUADS] = sums.of[sum];
    }
  }
}

void compute(Launch k) {
  int tile = min(group_number, task.items - 1);
  int across = divide_up(task.extents.channel, COLUMNS);
  int down = divide_up(count_rows(k), ROWS);
  int first_row = tile / across % down * ROWS;
  Index corner = task.extents;
  corner.channel = tile % across * COLUMNS;
  corner.group = tile / (across * down) % task.extents.group;
  corner.outer = tile / (across * down * task.extents.group);
  corner.image = 0;
  corner.y = 0;
  corner.x = 0;

  int first_quad = corner.outer * task.split_quads;
  int quads = task.along_y.taps * task.along_x.taps * (depth_of_tap(k) / 4) - first_quad;
  quads = task.split_quads > 0 ? min(quads, task.split_quads) : quads;

  Sums sums;
  UNROLL for (int sum = 0; sum < OWN_ROWS * OWN_QUADS; ++sum) {
    sums.of[sum] = ZERO;
  }
  // The first turn only loads, and the last only multiplies.
  Loader loader = first_loader(k, corner, first_row, first_quad);
  NO_UNROLL for (int done = -4; done < quads; done += 4) {
    bool is_last = done + 4 >= quads;
    Loaded loaded;
    if (!is_last) {
      loaded = load_tiles(k, loader);
      loader = advanced(k, loader);
    }
    if (done >= 0) {
      sums = with_staged_products(k, sums);
    }
    barrier();
    if (!is_last) {
      stage(k, loaded);
    }
    barrier();
  }
  if (group_number < task.items) {
    finish_tile(k, sums, corner, first_row);
  }
}
