// The packed weights of a program's convolutions and matmuls, which are its blob in a package. A
// program that is loaded from one reads them where they lie in the file. All else is compiled
// again, which takes no time to speak of.
#pragma once

#include <map>

#include "cpu/gemm/packing.hpp"
#include "cpu/runtime/kernel_table.hpp"
#include "cpu/winograd/weights.hpp"
#include "hexrun/sdk/blob.hpp"

namespace hexrun::cpu {

/// Raise it with any change to a packed layout or to what `Archive` writes.
inline constexpr int kArchiveVersion = 1;

struct ArchivedWeights {
  PackedWeights packed;
  WinogradWeights winograd;
};

class Archive {
 public:
  Archive() = default;

  /// The graph is the partition's.
  Archive(const Kernels& kernels, const sdk::Graph& graph, sdk::BlobReader blob);

  /// Returns null unless the node's weights have come from a blob.
  const ArchivedWeights* find(sdk::Node node) const;

  /// The node is a `base::Linear` whose weights are constant.
  void add(sdk::Node node, ArchivedWeights weights) { by_node_[node.get()] = std::move(weights); }

  void save(const Kernels& kernels, const sdk::Graph& graph, sdk::BlobWriter writer) const;

 private:
  std::map<const hxr_node*, ArchivedWeights> by_node_;
};

}  // namespace hexrun::cpu
