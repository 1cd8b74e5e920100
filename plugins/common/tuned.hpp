// Flags a family of operators whose kernels are fast enough for the CPU backend to run as its own.
#pragma once

#include "hexrun/sdk/op_set.hpp"

namespace hexrun::base {

inline sdk::Ops tuned(sdk::Ops ops) {
  for (sdk::Op& op : ops) {
    op.flags |= HXR_OP_TUNED;
  }
  return ops;
}

}  // namespace hexrun::base
