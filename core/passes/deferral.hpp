// Deferred compilation: what happens to a graph with an open (unknown, dynamic) rank, or with
// control flow.
//
// Open extents are no obstacle to compiling. But a lowering needs its inputs' ranks, and sometimes
// an input's value, and only a run may give those. Every node starts with `Role::kDeferred`, and
// `legalizer.cpp` leaves it so unless its inputs are known well enough. This pass then cuts the
// graph into what can be compiled now and what must wait:
//
//     x: f32[?,8] --> MatMul --> Add --> Softmax --> y
//     z: f32, rank unknown -------^
//                     \____/     \_____________/
//                  static prefix  deferred subgraph
//
// The static prefix is compiled at load, and its outputs are all that the rest reads. A run
// executes the prefix, then the controls (the branches and loops that read only the prefix's
// results), and then the deferred subgraph. That is compiled when its inputs first arrive, by the
// same passes, and is cached by their ranks and by the values that it needs
// (`runtime/deferred_graph.hpp`). The prefix may be empty.
//
// A deferred subgraph may itself have one, as when two loops follow each other. Each holds a copy
// of all that comes after it, so a chain of n would take O(n²) memory and n frames of the stack. A
// subgraph that would be nested `kFirstHalvedDepth` deep, or deeper, is therefore cut into two of
// equal size, which run one after the other. That leaves O(n log n) memory and O(log n) frames.
#pragma once

#include "passes/outlining.hpp"

namespace hexrun::core {

/// Indices into a run's list of results. The list has the outputs of the controls, then those of
/// each deferred subgraph but the last, and then those of the static prefix.
using ResultIndices = std::vector<size_t>;

struct SplitGraph {
  struct Control {
    OutlinedControl node;  ///< Its `operands` have been replaced by `inputs`.
    ResultIndices inputs;
  };

  struct Subgraph {
    std::unique_ptr<Graph> graph;
    ResultIndices inputs;
  };

  std::unique_ptr<Graph> prefix;  ///< It has no deferred node.
  std::vector<Control> controls;

  /// None if the prefix is the whole graph. Otherwise one or two, of which the last gives the
  /// graph's outputs.
  std::vector<Subgraph> deferred;

  size_t first_prefix_result = 0;  ///< Where the prefix's outputs start in the list of results.
};

/// `depth` is 0 for a model or a body, and one more for each deferred subgraph around the graph.
SplitGraph split_off_deferred(std::unique_ptr<Graph> graph, size_t depth);

}  // namespace hexrun::core
