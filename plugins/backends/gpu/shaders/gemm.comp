// GEMM, and convolution as an implicit GEMM: the im2col matrix is never built, and its elements are
// fetched from the input while a tile is loaded.
//
//   result[m, n] = sum over k of  im2col(A)[m, k] * B[k, n]
//
//   m = (batch, y, x)      an output pixel
//   n                      an output channel
//   k = (ky, kx, c)        a tap and an input channel; each tap's channels are padded to a vec4
//   im2col(A)[m, k] = A[batch, y * stride + ky * dilation - pad_begin, likewise for x, c],
//                     or 0 in the padding
//
// A matmul is the case of a 1x1 window. B has its taps along the axes y and x, its input channels
// along `batch`, and its output channels along `channel`. The axes `outer` and `group` count
// independent GEMMs. Under split-K, `outer` instead counts the slices of K, and reduce.comp sums
// them afterwards.
//
// The work is tiled twice, in shared memory and in registers, and the loads are software-pipelined:
//
//   for each TILE_M x TILE_N tile of the result                      one workgroup
//     for each step of 16 along K
//       prefetch the next step's tiles of A and B into registers
//       accumulate this step's tiles from shared memory              MR x NR results a thread
//       barrier; move the prefetched tiles into shared memory; barrier
//     apply the post-ops and store
//
// The implicit GEMM is that of Chetlur et al., "cuDNN: Efficient Primitives for Deep Learning"
// (2014). NVIDIA's CUTLASS describes the tiling and split-K in "Efficient GEMM in CUDA".
// gemm_tiles.h lists the values of TILE_M, TILE_N, MR and NR.
#include "post_ops.glsl"

#define TILE_N_VEC4S (TILE_N / 4)
#define NR_VEC4S (NR / 4)
#define THREADS_N (TILE_N_VEC4S / NR_VEC4S)
#define THREADS_M (TILE_M / MR)

// A step is four vec4s along K. A quarter of the workgroup loads each of them, and each of those
// threads loads A_LOADS vec4s of A and B_LOADS vec4s of B.
#define LOADERS (WORKGROUP_SIZE / 4)
#define A_LOADS (TILE_M / LOADERS)
#define B_LOADS ((TILE_N + LOADERS - 1) / LOADERS)

// Shared memory holds four rows of A's tile and then four of B's, one for each vec4 along K. Two
// vec4s of padding in each row avoid bank conflicts between neighbouring threads' writes.
#define A_PITCH (TILE_M + 2)
#define B_PITCH (TILE_N + 2)
#define B_START (4 * A_PITCH)

SHARED_MEMORY(B_START + 4 * B_PITCH);

// One thread's iterator over the im2col matrix and B: its rows, and its position along K.
STRUCT(TileIterator) {
  int row_address[A_LOADS];  // The address in A of the row's image.
  int row_y[A_LOADS];        // The input position that the row's first tap reads.
  int row_x[A_LOADS];
  int b_address;
  int first_n;
  int tap_y;
  int tap_x;
  int channel;
};

// One thread's share of a step's tiles, on its way from global to shared memory.
STRUCT(Prefetched) {
  vec4 a[A_LOADS];
  vec4 b[B_LOADS];
};

STRUCT(Accumulators) {
  vec4 at[MR * NR_VEC4S];
};

// Returns `at` with its batch, y and x set to those of row m.
Index at_row(Bindings io, Index at, int m) {
  at.x = m % params.extents.x;
  m /= params.extents.x;
  at.y = m % params.extents.y;
  at.batch = m / params.extents.y;
  return at;
}

int size_m(Bindings io) { return params.extents.batch * params.extents.y * params.extents.x; }

int k_per_tap(Bindings io) { return (params.inputs[SLOT_A].channels + 3) & ~3; }

// Rows past the last one repeat it, which needs no branch, and their results are never stored.
TileIterator begin_iterator(Bindings io, Index corner, int first_m, int first_k_vec4) {
  TileIterator iterator;
  iterator.first_n = corner.channel;
  corner.channel = 0;
  iterator.b_address = address(params.inputs[SLOT_B], corner);
  UNROLL for (int i = 0; i < A_LOADS; ++i) {
    int m = min(first_m + local_id / 4 + i * LOADERS, size_m(io) - 1);
    Index at = at_row(io, corner, m);
    iterator.row_y[i] = at.y * params.window_y.stride - params.window_y.pad_begin;
    iterator.row_x[i] = at.x * params.window_x.stride - params.window_x.pad_begin;
    at.y = 0;
    at.x = 0;
    iterator.row_address[i] = address(params.inputs[SLOT_A], at);
  }
  int k = 4 * (first_k_vec4 + local_id % 4);
  int tap = k / max(k_per_tap(io), 4);
  iterator.channel = k - tap * k_per_tap(io);
  iterator.tap_y = tap / max(params.window_x.taps, 1);
  iterator.tap_x = tap - iterator.tap_y * params.window_x.taps;
  return iterator;
}

// Moves one step along K. With few channels, a step crosses several taps.
TileIterator advance(Bindings io, TileIterator iterator) {
  for (iterator.channel += 16; iterator.channel >= k_per_tap(io);
       iterator.channel -= k_per_tap(io)) {
    bool wraps = iterator.tap_x + 1 == params.window_x.taps;
    iterator.tap_x = wraps ? 0 : iterator.tap_x + 1;
    iterator.tap_y += wraps ? 1 : 0;
  }
  return iterator;
}

// Whatever lies in the padding, past K or past N reads as 0.
Prefetched prefetch_tiles(Bindings io, TileIterator iterator) {
  TensorDesc a = params.inputs[SLOT_A];
  TensorDesc b = params.inputs[SLOT_B];
  bool is_within_k = iterator.tap_y < params.window_y.taps;
  Prefetched tiles;
  UNROLL for (int i = 0; i < A_LOADS; ++i) {
    int y = iterator.row_y[i] + iterator.tap_y * params.window_y.dilation;
    int x = iterator.row_x[i] + iterator.tap_x * params.window_x.dilation;
    tiles.a[i] = ZERO;
    if (is_within_k && uint(y) < uint(params.window_y.input_size) &&
        uint(x) < uint(params.window_x.input_size)) {
      int first = iterator.row_address[i] + y * a.strides.y + x * a.strides.x +
                  iterator.channel * a.strides.channel;
      tiles.a[i] = load_from(io, SLOT_A, a, first, iterator.channel);
    }
  }
  UNROLL for (int i = 0; i < B_LOADS; ++i) {
    int entry = local_id / 4 + i * LOADERS;
    int channel = iterator.channel + entry / TILE_N_VEC4S;
    int n = iterator.first_n + entry % TILE_N_VEC4S * 4;
    tiles.b[i] = ZERO;
    if (is_within_k && entry < TILE_N && channel < a.channels && n < b.channels) {
      int first = iterator.b_address + iterator.tap_y * b.strides.y + iterator.tap_x * b.strides.x +
                  channel * b.strides.batch + n * b.strides.channel;
      tiles.b[i] = load_from(io, SLOT_B, b, first, n);
    }
  }
  return tiles;
}

void move_to_shared_memory(Bindings io, Prefetched tiles) {
  int entry = local_id / 4;
  int k_vec4 = local_id % 4;
  UNROLL for (int i = 0; i < A_LOADS; ++i) {
    shared_memory[k_vec4 * A_PITCH + entry + i * LOADERS] = tiles.a[i];
  }
  UNROLL for (int i = 0; i < B_LOADS; ++i) {
    if (entry + i * LOADERS < TILE_N) {
      shared_memory[B_START + k_vec4 * B_PITCH + entry + i * LOADERS] = tiles.b[i];
    }
  }
}

// The micro-kernel: one step's outer products, from shared memory into registers. A vec4 of A runs
// along K, and a vec4 of B along N.
Accumulators accumulate(Bindings io, Accumulators sums) {
  UNROLL for (int k_vec4 = 0; k_vec4 < 4; ++k_vec4) {
    vec4 b[4 * NR_VEC4S];
    UNROLL for (int i = 0; i < 4 * NR_VEC4S; ++i) {
      b[i] = shared_memory[B_START + k_vec4 * B_PITCH + i % 4 * TILE_N_VEC4S + i / 4 * THREADS_N +
                           local_id % THREADS_N];
    }
    UNROLL for (int row = 0; row < MR; ++row) {
      vec4 a = shared_memory[k_vec4 * A_PITCH + row * THREADS_M + local_id / THREADS_N];
      UNROLL for (int i = 0; i < NR_VEC4S; ++i) {
        int sum = row * NR_VEC4S + i;
        sums.at[sum] += a.x * b[4 * i];
        sums.at[sum] += a.y * b[4 * i + 1];
        sums.at[sum] += a.z * b[4 * i + 2];
        sums.at[sum] += a.w * b[4 * i + 3];
      }
    }
  }
  return sums;
}

// The loops are not unrolled, so that the shader has one copy of the post-ops. An array that is
// indexed by a variable would leave the registers, so each row is shifted to the front in its turn.
void store_tile(Bindings io, Accumulators sums, Index corner, int first_m) {
  NO_UNROLL for (int row = 0; row < MR; ++row) {
    int m = first_m + row * THREADS_M + local_id / THREADS_N;
    Index at = at_row(io, corner, m);
    NO_UNROLL for (int i = 0; i < NR_VEC4S; ++i) {
      at.channel = corner.channel + 4 * (i * THREADS_N + local_id % THREADS_N);
      if (m < size_m(io) && at.channel < params.extents.channel) {
        store_with_post_ops(io, at, i == 0 ? sums.at[0] : sums.at[NR_VEC4S - 1]);
      }
    }
    UNROLL for (int sum = NR_VEC4S; sum < MR * NR_VEC4S; ++sum) {
      sums.at[sum - NR_VEC4S] = sums.at[sum];
    }
  }
}

void compute(Bindings io) {
  // A surplus workgroup repeats the last tile, and stores nothing.
  int tile = min(workgroup_id, params.num_items - 1);
  int tiles_n = divide_up(params.extents.channel, TILE_N);
  int tiles_m = divide_up(size_m(io), TILE_M);
  int first_m = tile / tiles_n % tiles_m * TILE_M;
  Index corner = params.extents;
  corner.channel = tile % tiles_n * TILE_N;
  corner.group = tile / (tiles_n * tiles_m) % params.extents.group;
  corner.outer = tile / (tiles_n * tiles_m * params.extents.group);
  corner.batch = 0;
  corner.y = 0;
  corner.x = 0;

  int first_k_vec4 = corner.outer * params.split_k_vec4s;
  int k_vec4s = params.window_y.taps * params.window_x.taps * (k_per_tap(io) / 4) - first_k_vec4;
  k_vec4s = params.split_k_vec4s > 0 ? min(k_vec4s, params.split_k_vec4s) : k_vec4s;

  Accumulators sums;
  UNROLL for (int sum = 0; sum < MR * NR_VEC4S; ++sum) {
    sums.at[sum] = ZERO;
  }
  // The first iteration only loads, and the last one only multiplies.
  TileIterator iterator = begin_iterator(io, corner, first_m, first_k_vec4);
  NO_UNROLL for (int done = -4; done < k_vec4s; done += 4) {
    bool is_last = done + 4 >= k_vec4s;
    Prefetched tiles;
    if (!is_last) {
      tiles = prefetch_tiles(io, iterator);
      iterator = advance(io, iterator);
    }
    if (done >= 0) {
      sums = accumulate(io, sums);
    }
    barrier();
    if (!is_last) {
      move_to_shared_memory(io, tiles);
    }
    barrier();
  }
  if (workgroup_id < params.num_items) {
    store_tile(io, sums, corner, first_m);
  }
}
