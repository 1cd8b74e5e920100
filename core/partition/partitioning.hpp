// Cuts a placed graph into stages and partitions.
//
// Within a stage, every shape follows from the stage's inputs before anything runs. A new stage
// starts after an output whose size depends on data, such as that of non-maximum suppression, and
// where a computed tensor decides a shape. Length arithmetic is a first stage of its own.
//
// A partition is some of one stage's nodes on one device. `grouping.hpp` says which.
#pragma once

#include "partition/assignment.hpp"

namespace hexrun::core {

struct Partition {
  size_t stage = 0;
  const Device* device = nullptr;
  std::vector<Node*> nodes;
  Values outputs;

  /// The nodes whose caches the device grows, and for each output whether it is such a cache.
  std::vector<const Node*> growing_nodes;
  std::vector<bool> is_cache;

  // These are set when the partition is compiled.
  Values inputs;
  std::unique_ptr<Graph> graph;         ///< The device's own copy of the nodes.
  std::vector<const Value*> originals;  ///< For each of that graph's values, the whole graph's.
  std::shared_ptr<hxr_program> program;
};

struct Stage {
  struct Input {
    Value* value;
    bool by_value;      ///< Its elements decide shapes, so they are part of the stage's key.
    bool grows = true;  ///< It is read only as a growing input, and so is no part of the key.
  };

  /// Such a stage has no partitions and no plan.
  bool is_length_arithmetic() const { return !nodes.empty() && nodes[0]->is_length_arithmetic; }

  std::vector<const Node*> nodes;
  std::vector<Input> inputs;
  Values shape_results;  ///< Shape arithmetic that partitions, later stages or the caller read.
  std::vector<size_t> partitions;
};

struct Partitioning {
  std::vector<Stage> stages;
  std::vector<Partition> partitions;  ///< In an order in which they can run.
};

/// It materialises the constants that decide shapes, and otherwise leaves the graph as it is.
Partitioning cut_into_partitions(Graph& graph, const Placement& placement);

}  // namespace hexrun::core
