// The GEMM's cache blocking: how C[M, N] = A[M, K] x B[K, N] is cut into tasks.
//
// The scheme is a simplified form of Goto and van de Geijn's, "Anatomy of High-Performance Matrix
// Multiplication" (2008). As in XNNPACK, only B is packed, and K is not blocked.
//
//   for each group
//     for each block of MC rows of A             these two loops are the tasks,
//       for each block of NC columns of B        in either order: see below
//         for each run of up to 96 rows          one call of the micro-kernel       (gemm.cpp)
//           for each tile of MR rows                                     (microkernel-inl.hpp)
//             for each panel of NR columns
//               for each tap, and for k in steps of KR
//                 C[MR, NR] += A[MR, KR] x B[KR, NR]
//           the rest of the epilogue
//
// MC is about M / `m_blocks_`, and NC about N / `n_blocks_`. There is no KC, though `split_k.hpp`
// cuts a very long float sum for accuracy. Within depth-first tiling, a band takes all of N and is
// not blocked. The loop over B is outermost if B has more bytes than A. With several threads, B
// must have more than A + 4 C.
//
//   registers            a tile of C, MR x NR, for the whole of K. So C is written only once.
//   first-level cache    a tile's rows of A, MR x K, which every panel reads again; and one call's
//                        part of C, of about 16 KB, which the rest of the epilogue reads
//   second-level cache   the block of B, K x NC, which every tile reads again. It has as many
//   panels
//                        as fit a quarter of the cache, but at least one. The next task's block is
//                        being prefetched beside it. If A is outermost and B has several blocks,
//                        the block of A, MC x K, takes a sixth.
//
// Each thread takes a contiguous share of the tasks. So the outermost operand is divided between
// the threads and read from memory once, and the other is read once for each outer block.
#pragma once

#include "cpu/gemm/kernels.hpp"
#include "cpu/runtime/parallel.hpp"

namespace hexrun::cpu {

struct GemmShape {
  int64_t m;
  int64_t n;
  int64_t k;
  int64_t groups = 1;

  /// The size of one group's A in memory. For a convolution that is the image, and not M x K.
  int64_t input_bytes;
};

/// The part of one group's C that a task computes. Its columns start a panel.
struct GemmTask {
  int64_t group;
  Range rows;
  Range columns;
};

class GemmBlocking {
 public:
  GemmBlocking(const GemmKernel& kernel, const GemmShape& shape, int64_t l2_bytes, int64_t threads);

  int64_t num_tasks() const { return shape_.groups * m_blocks_ * n_blocks_; }
  GemmTask task(int64_t index) const;

 private:
  GemmShape shape_;
  int64_t nr_;
  int64_t tiles_;   ///< M / MR, rounded up.
  int64_t panels_;  ///< N / NR, rounded up.
  int64_t m_blocks_ = 1;
  int64_t n_blocks_ = 1;
  bool is_n_outermost_ = false;
};

}  // namespace hexrun::cpu
