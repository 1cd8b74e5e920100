#include "passes/probabilities.hpp"

namespace hexrun::core {

void mark_probabilities(Graph& graph, const Registry& registry) {
  const auto ask = [&](Value* value) {
    const Node* producer = value != nullptr ? value->producer() : nullptr;
    if (producer != nullptr && producer->role != Role::kDeferred) {
      const Registry::Domain& domain = registry.domains().at(producer->operation().domain);
      for (const auto holds : domain.probability_tests) {
        value->mark_probabilities(holds(value->abi()) != 0);
      }
    }
  };
  std::ranges::for_each(graph.outputs(), ask, &Graph::Output::value);
  for (const Node& node : graph.nodes()) {
    if (node.role == Role::kDeferred) {
      std::ranges::for_each(node.inputs(), ask);
    }
  }
}

}  // namespace hexrun::core
