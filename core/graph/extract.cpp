#include "graph/extract.hpp"

namespace hexrun::core {

void Extraction::bind(const Value& value, Value* stand_in) {
  copies_[&value] = stand_in;
  originals.resize(graph->values().size());
  originals[stand_in->id()] = &value;
}

Value* Extraction::copy(const Value& value) {
  if (!copies_.contains(&value)) {
    bind(value, value.is_constant() ? graph->add_constant(value.name(), value.constant())
                                    : graph->add_input(value.name(), value.known));
  }
  return copies_[&value];
}

void Extraction::copy(const Node& node) {
  Values inputs;
  for (const Value* input : node.inputs()) {
    inputs.push_back(input != nullptr ? copy(*input) : nullptr);
  }
  std::vector<std::string> names;
  for (const Value* output : node.outputs()) {
    names.push_back(output->name());
  }
  Node& added = graph->add_node(node.operation(), std::move(inputs), names);
  added.role = node.role;
  for (size_t i = 0; i < names.size(); ++i) {
    added.outputs()[i]->known = node.outputs()[i]->known;
    bind(*node.outputs()[i], added.outputs()[i]);
  }
}

std::unique_ptr<Graph> clone(const Graph& graph, const Tensors& inputs) {
  Extraction extraction;
  Graph& copy = *extraction.graph;
  for (size_t i = 0; i < graph.inputs().size(); ++i) {
    const Value& input = *graph.inputs()[i];
    const bool given = i < inputs.size() && inputs[i].dtype != HXR_NO_DTYPE;
    Value* stand_in = copy.add_input(input.name(), given ? inputs[i] : input.known);
    if (given && inputs[i].data != nullptr) {
      stand_in = copy.add_constant(input.name(), std::make_shared<Constant>(inputs[i]));
    }
    extraction.bind(input, stand_in);
  }
  for (const Node& node : graph.nodes()) {
    extraction.copy(node);
  }
  for (const Graph::Output& output : graph.outputs()) {
    copy.add_output(output.name, extraction.copy(*output.value));
  }
  return std::move(extraction.graph);
}

}  // namespace hexrun::core
