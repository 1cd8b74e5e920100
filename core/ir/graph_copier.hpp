// Copies a graph, or some of its nodes, into a graph of their own. The copy shares the constants.
#pragma once

#include <unordered_map>

#include "ir/graph.hpp"

namespace hexrun::core {

class GraphCopier {
 public:
  /// The copy of `value`. One that no copied node makes becomes a constant or a new input.
  Value* copy(const Value& value);

  /// Nodes must come in an order in which they can run.
  void copy(const Node& node);

  void copy_nodes_and_outputs(const Graph& whole);

  /// Says that `value` is `stand_in`, which the caller has added to `graph`.
  void bind(const Value& value, Value* stand_in);

  /// What the inputs of `graph` stand for.
  Values original_inputs() const;

  std::unique_ptr<Graph> graph = std::make_unique<Graph>();
  std::vector<const Value*> originals;  ///< By the copy's id.

 private:
  std::unordered_map<const Value*, Value*> copies_;
};

/// A whole copy. Each entry of `inputs` that has a type replaces that input's, and one that has
/// elements turns the input into a constant, though it keeps its place among the inputs. With
/// `inputs`, the copy is not prebuilt.
std::unique_ptr<Graph> clone(const Graph& graph, const Tensors& inputs = {});

/// A copy of `body` whose captures are as well known as the outer values, `captured`. Those that
/// are constants are no longer among its inputs.
std::unique_ptr<Graph> close_over(const Graph& body, std::span<Value* const> captured);

}  // namespace hexrun::core
