#include "passes/lowering.hpp"

#include "ir/verify.hpp"
#include "passes/branch_inlining.hpp"

namespace hexrun::core {
namespace {

/// It looks into bodies too, which are not lowered until they run.
void list_undefined(const Graph& graph, const Registry& registry, UnsupportedNodes& unsupported) {
  for (const Node& node : graph.nodes()) {
    const Operation& operation = node.operation();
    if (operation.definition == nullptr) {
      unsupported.add(node,
                      registry.why_undefined(operation.domain, operation.op, operation.version));
    }
    for (const auto& attribute : operation.attributes) {
      if (attribute->body() != nullptr) {
        list_undefined(*attribute->body(), registry, unsupported);
      }
    }
  }
}

}  // namespace

UnsupportedNodes lower(Legalizer& legalizer, const Pins& pins) {
  Graph& graph = legalizer.graph();
  graph.remove_unused();
  UnsupportedNodes unsupported;
  list_undefined(graph, legalizer.registry(), unsupported);
  std::vector<Node*> worklist = graph.node_list();  // The next node is the last.
  std::ranges::reverse(worklist);
  while (!worklist.empty()) {
    Node* node = worklist.back();
    worklist.pop_back();
    if (node->operation().definition == nullptr) {
      continue;
    }
    pins.apply(*node);
    try {
      if (const auto inlined = inline_constant_branch(graph, *node)) {
        worklist.insert(worklist.end(), inlined->rbegin(), inlined->rend());
      } else {
        legalizer.legalize(*node);
      }
    } catch (const Error& error) {
      if (error.status() != HXR_ERROR_UNSUPPORTED) {
        throw at_node(error, node->operation().name, node->operation().source_op);
      }
      unsupported.add(*node, error.what());
    }
  }
  graph.remove_unused();
  verify(graph);
  return unsupported;
}

}  // namespace hexrun::core
