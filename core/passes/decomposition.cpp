#include "passes/decomposition.hpp"

namespace hexrun::core {
namespace {

/// Returns the nodes and the values that have replaced the node.
std::optional<Replacement> replace_by_parts(Legalizer& legalizer, Node& node,
                                            const NodeFilter& accepts) {
  if (node.definition().lower == nullptr) {
    return std::nullopt;
  }
  const Replacement lowering = legalizer.propose(node.definition().lower, node);
  Values results = lowering.results;
  std::vector<Node*> parts;
  for (auto part = lowering.nodes.begin(); part != lowering.nodes.end(); ++part) {
    const Values outputs = (*part)->outputs();
    if (accepts(**part)) {
      parts.push_back(*part);
    } else if (const auto smaller = replace_by_parts(legalizer, **part, accepts)) {
      parts.insert(parts.end(), smaller->nodes.begin(), smaller->nodes.end());
      // A result may be an output of the part that is now gone.
      for (size_t i = 0; i < outputs.size(); ++i) {
        std::ranges::replace(results, outputs[i], smaller->results[i]);
      }
    } else {
      parts.insert(parts.end(), part, lowering.nodes.end());
      legalizer.discard(parts);
      return std::nullopt;
    }
  }
  legalizer.commit(node, results);
  return Replacement{std::move(results), std::move(parts)};
}

}  // namespace

std::optional<std::vector<Node*>> decompose(Legalizer& legalizer, Node& node,
                                            const NodeFilter& accepts) {
  std::optional<Replacement> replacement = replace_by_parts(legalizer, node, accepts);
  return replacement ? std::optional(std::move(replacement->nodes)) : std::nullopt;
}

}  // namespace hexrun::core
