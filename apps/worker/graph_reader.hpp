// Builds the core's own graph from what `proxy/graph_writer.hpp` wrote.
#pragma once

#include "ir/graph.hpp"
#include "loader/registry.hpp"
#include "worker/host_link.hpp"

namespace hexrun::isolation {

/// A type, with elements of its own if the message has any.
core::Tensor read_tensor(Reader& message);

class ReadGraph : public core::Graph {
 public:
  /// Its constants are loaded through the link, under the id.
  ReadGraph(Reader& message, Id id, const core::Registry& registry, const HostLink& link);

 private:
  core::Values refer_to(Reader& message);
  void read_node(Reader& message, const core::Registry& registry);
};

}  // namespace hexrun::isolation
