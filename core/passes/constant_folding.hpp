// Constant folding and shape arithmetic: works out at load whatever does not depend on the elements
// of the model's inputs.
//
// A small result is computed at once. A large one, such as weights with a batch norm folded in,
// stays a recipe that is computed when a backend loads it. Shape arithmetic is a small node that
// depends only on shapes and constants; where an extent is open, the host evaluates it for each set
// of shapes.
#pragma once

#include "ir/graph.hpp"

namespace hexrun::core {

/// Infers a node that has `infer`, and gives it its role. Returns the values that stand for its
/// outputs: new constants if it folds, and otherwise its own.
Values infer_and_fold(Graph& graph, Node& node);

}  // namespace hexrun::core
