// What an open device knows of its CPU and of the session's options.
#pragma once

#include <string>

#include "cpu/runtime/kernel_table.hpp"

namespace hexrun::cpu {

struct Machine {
  const Kernels& kernels;
  int64_t l2_bytes;     ///< The size of the second-level cache that one core sees.
  bool optimizes;       ///< False turns off fusion, depth-first tiling and Winograd's convolution.
  bool uses_fp16;       ///< The session asks for fp16, and the instruction set has a GEMM for it.
  bool uses_fast_gemm;  ///< The session optimises, and the cores add apart from their multiplies.

  /// This is over 1 where big and little cores are mixed, so that the fast cores find tasks to take
  /// over from the slow ones.
  int64_t min_tasks_per_thread;

  std::string device;  ///< Its name, which its buffers carry.
};

}  // namespace hexrun::cpu
