// The packed weights of a program's convolutions and matmuls, which are its blob in a package. All
// else is compiled again from a package, which takes no time to speak of.
#pragma once

#include <map>
#include <memory>

#include "hexrun/abi/graph.h"

namespace hexrun::cpu {

struct PackedWeights;
struct WinogradWeights;

struct ArchivedWeights {
  std::shared_ptr<const PackedWeights> packed;
  std::shared_ptr<const WinogradWeights> winograd;  ///< A matmul may have none.
};

/// Each node is a `base::Linear` whose weights are constant.
using Archive = std::map<const hxr_node*, ArchivedWeights>;

}  // namespace hexrun::cpu
