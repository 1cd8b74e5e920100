// Places a graph, cuts it into stages and partitions, and compiles those.
//
// Within a stage, every shape follows from the stage's inputs before anything runs. A new stage
// starts after an output whose size depends on data, and where a computed tensor decides a shape.
// A partition is some of one stage's nodes on one device.
#pragma once

#include "compile/placement.hpp"

namespace hexrun::core {

struct Partition {
  size_t stage = 0;
  const Device* device = nullptr;
  std::vector<const Node*> nodes;
  Values inputs;
  Values outputs;

  std::unique_ptr<Graph> graph;         ///< The device's own copy of the nodes.
  std::vector<const Value*> originals;  ///< For each of that graph's values, the schedule's.
  std::shared_ptr<hxr_program> program;
};

struct Stage {
  struct Input {
    Value* value;
    bool by_value;  ///< Its elements decide shapes, so they are part of the stage's key.
  };

  std::vector<const Node*> nodes;
  std::vector<Input> inputs;
  Values shape_results;  ///< Shape arithmetic that partitions, later stages or the caller read.
  std::vector<size_t> partitions;
};

/// Immutable once made.
struct Schedule {
  /// The graph has no pending node. Its constants are released once the partitions are compiled.
  Schedule(std::unique_ptr<Graph> lowered, const PlacementRules& rules);

  std::unique_ptr<Graph> graph;
  Placement placement;
  std::vector<Stage> stages;
  std::vector<Partition> partitions;  ///< In an order in which they can run.

 private:
  void cut();

  /// False if a partition has had to be placed again, so that the graph must be cut anew.
  bool compile_all(const PlacementRules& rules);
};

}  // namespace hexrun::core
