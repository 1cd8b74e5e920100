// A graph that has been placed and partitioned, and whose partitions their backends have compiled.
#pragma once

#include "partition/partitioning.hpp"
#include "partition/placement.hpp"

namespace hexrun::core {

struct Schedule {
  std::unique_ptr<Graph> graph;  ///< Its constants have been released to the backends.
  Placement placement;
  std::vector<Stage> stages;
  std::vector<Partition> partitions;  ///< In an order in which they can run.
};

/// The graph has no deferred node. If a backend fails to compile a partition that it accepted,
/// those nodes are placed again on the next devices, and the graph is partitioned anew. `visit` is
/// shown each final partition while its constants can still be loaded.
Schedule make_schedule(std::unique_ptr<Graph> graph, const PlacementRules& rules,
                       DeviceChoices choices = {},
                       const std::function<void(const Partition&)>& visit = {});

}  // namespace hexrun::core
