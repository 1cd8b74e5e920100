// An op set with its operators' descriptors, copied to this host's version of the ABI.
#pragma once

#include <vector>

#include "hexrun/abi/op.h"

namespace hexrun::core {

struct OpSet {
  hxr_op_set abi;
  std::vector<hxr_op> ops;
};

}  // namespace hexrun::core
