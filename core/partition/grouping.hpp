// Groups placed nodes into partitions. It sees only a bare graph, so that the search for a
// placement can try thousands by the same rule that a compilation follows.
//
// Within a stage, nodes are first grouped by level:
//
//     level(node) = max over its producers p of level(p) + (1 if device(p) ≠ device(node) else 0)
//
// Every edge between devices leads to a higher level. So no path leaves the nodes of one level and
// one device and comes back to them, and the groups cannot wait for each other in a cycle.
//
// A group is then cut where the graph forks or joins, so that a card can work meanwhile. A node
// *needs* the devices whose results of the level before reach it, and *feeds* those of the next
// level that its results reach. Nodes that differ in either are apart. Along an edge within a group
// the first set only grows and the second only shrinks, so the pieces have no cycle either.
//
// A cut costs a card another launch. So a card's group is cut only in two, and only if
// multiply-adds can then overlap on both sides.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace hexrun::core {

/// A node that computes.
struct Vertex {
  std::vector<uint32_t> producers;  ///< Earlier vertices.
  size_t stage = 0;
  bool has_macs = false;
};

/// A device's number for each vertex.
using Mapping = std::vector<uint32_t>;

struct Grouping {
  std::vector<uint32_t> partition_of;  ///< They are numbered in an order in which they can run.
  uint32_t count = 0;
};

/// `waits` says for each device whether it works while the host's threads are free.
Grouping group_into_partitions(std::span<const Vertex> vertices, const Mapping& mapping,
                               const std::vector<bool>& waits);

}  // namespace hexrun::core
