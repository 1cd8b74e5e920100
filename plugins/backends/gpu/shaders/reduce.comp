// Reduces A along the axis `outer` by the opcode in `mode`: result = A[0] op A[1] op A[2] ...
// row_reduction.glsl has the algorithm. This shader also sums the slices of a split-K GEMM.
#include "row_reduction.glsl"

void compute(Bindings io) {
  Row row = row_of_thread(io);
  vec4 total = reduce_row(io, row, params.mode);
  if (row.exists && row.at.outer == 0) {
    store_with_post_ops(io, row.at, total);
  }
}
