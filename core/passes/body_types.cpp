#include "passes/body_types.hpp"

#include "ir/control_ops.hpp"
#include "ir/graph_copier.hpp"
#include "passes/lowering.hpp"

namespace hexrun::core {
namespace {

/// A branch is taken to give what its first body does, and a loop what its first iteration does.
Tensors infer_control(const Node& node, const Registry& registry) {
  const Operation& operation = node.operation();
  const Graph* body = operation.attributes.empty() ? nullptr : operation.attributes[0]->body();
  require(body != nullptr, "the branch or loop has no body");
  const size_t carried = body->inputs().size() - body->num_captures();
  require(carried < node.inputs().size(), "the body has ", carried,
          " inputs, but the node gives only ", node.inputs().size() - 1);
  Tensors inputs;
  for (const Value* input : std::span(node.inputs()).subspan(1, carried)) {
    inputs.push_back(input->known.type());
  }
  const auto captured = std::span(node.inputs()).last(operation.num_captures);
  Tensors types =
      infer_body(*close_over(*body, captured.first(body->num_captures())), inputs, registry);
  if (is_loop(node) && !types.empty()) {
    types.erase(types.begin());
    for (size_t i = carried; i < types.size(); ++i) {
      types[i] = types[i].has_rank() ? stacked_type(types[i], HXR_UNKNOWN) : Tensor();
    }
  }
  types.resize(node.outputs().size());
  return types;
}

/// Replaces each branch or loop that waits for nothing by inputs of its outputs' types.
bool stand_in_for_controls(Graph& graph, const Registry& registry) {
  bool found = false;
  for (Node* node : graph.node_list()) {
    if (is_control(node->operation().definition) &&
        std::ranges::none_of(node->inputs(), is_deferred)) {
      const Tensors types = infer_control(*node, registry);
      for (size_t i = 0; i < types.size(); ++i) {
        graph.replace(*node->outputs()[i], *graph.add_input("", types[i]));
      }
      graph.remove(*node);
      found = true;
    }
  }
  return found;
}

}  // namespace

Tensors infer_body(const Graph& body, const Tensors& inputs, const Registry& registry) {
  const std::unique_ptr<Graph> graph = clone(body, inputs);
  Legalizer legalizer(*graph, registry);
  do {
    lower(legalizer);
  } while (stand_in_for_controls(*graph, registry));
  Tensors types;
  for (const Graph::Output& output : graph->outputs()) {
    types.push_back(output.value->known.type());
  }
  return types;
}

Tensor stacked_type(const Tensor& item, int64_t count) {
  Shape shape = item.copy_shape();
  shape.insert(shape.begin(), count);
  const TensorView type(item.dtype, shape);
  return Tensor::borrow(&type);
}

}  // namespace hexrun::core
