#include "passes/decomposition.hpp"

namespace hexrun::core {

std::optional<std::vector<Node*>> decompose(Legalizer& legalizer, Node& node,
                                            const NodeFilter& accepts) {
  if (node.definition().lower == nullptr) {
    return std::nullopt;
  }
  const Replacement lowering = legalizer.propose(node.definition().lower, node);
  std::vector<Node*> parts;
  for (auto part = lowering.nodes.begin(); part != lowering.nodes.end(); ++part) {
    if (accepts(**part)) {
      parts.push_back(*part);
    } else if (const auto smaller = decompose(legalizer, **part, accepts)) {
      parts.insert(parts.end(), smaller->begin(), smaller->end());
    } else {
      parts.insert(parts.end(), part, lowering.nodes.end());
      legalizer.discard(parts);
      return std::nullopt;
    }
  }
  legalizer.commit(node, lowering.results);
  return parts;
}

}  // namespace hexrun::core
