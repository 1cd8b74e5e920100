// Runs the kernel that an operator's own definition carries, if that is flagged HXR_OP_TUNED. Such
// kernels, as for non-maximum suppression, need no vector type and no layout but the plain one.
#pragma once

#include "cpu/plan/operator_table.hpp"

namespace hexrun::cpu {

inline bool has_tuned_kernel(const hxr_op& op) {
  return (op.flags & HXR_OP_TUNED) != 0 && op.kernel != nullptr;
}

extern const OperatorRow kTunedKernelRow;

}  // namespace hexrun::cpu
