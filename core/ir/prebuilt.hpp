// What a package has already decided about a graph. The passes leave such a graph as it is, so that
// it falls into the same partitions as when the package was made.
#pragma once

#include <map>

#include "ir/graph.hpp"

namespace hexrun::core {

struct Prebuilt {
  /// A backend, with all that its blobs depend on.
  struct Target {
    bool operator==(const Target&) const = default;

    std::string backend;
    std::string details;
  };

  struct Blob {
    size_t device;  ///< Among `devices`.
    std::vector<const void*> sections;
    std::vector<size_t> sizes;
  };

  static constexpr size_t kNoDevice = UINT32_MAX;

  std::vector<Target> devices;             ///< All that were open, in order.
  std::vector<size_t> placement;           ///< Places among them, by `Node::origin`.
  std::multimap<std::string, Blob> blobs;  ///< By their partitions' fingerprints.
  std::shared_ptr<const void> storage;     ///< It keeps the sections.

  /// The same model, for each set of fixed shapes. Each has a `prebuilt` of its own.
  std::vector<std::shared_ptr<const Graph>> fixed;
};

}  // namespace hexrun::core
