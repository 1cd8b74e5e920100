// Works out at load whatever does not depend on the inputs' elements.
#pragma once

#include "graph/graph.hpp"

namespace hexrun::core {

/// Infers a node that has `infer`, and gives it its role. Returns the values that stand for its
/// outputs: new constants if it folds, and otherwise its own.
Values infer_and_fold(Graph& graph, Node& node);

}  // namespace hexrun::core
