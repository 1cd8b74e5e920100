// Takes the bodies of a branch or a loop out of their node, as graphs that can be compiled alone.
#pragma once

#include "ir/graph.hpp"

namespace hexrun::core {

struct OutlinedControl {
  struct Body {
    /// Its inputs are the values that a loop carries, and then its captures. A captured constant
    /// has become the graph's own, so that a backend can pack it.
    std::unique_ptr<Graph> graph;
    size_t first_capture;  ///< Among the operands.
    size_t num_captures;
  };

  NodeLabel label;
  bool is_loop;
  size_t num_outputs;
  size_t num_carried = 0;  ///< Of a loop's outputs. The others are scan outputs.
  std::vector<Body> bodies;

  /// What a run reads: the node's own inputs, and then the captures that are not constants. They
  /// belong to the node's graph.
  Values operands;
};

/// Throws if the bodies do not fit the node's inputs and outputs.
OutlinedControl outline(const Node& node);

}  // namespace hexrun::core
