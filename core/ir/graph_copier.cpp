#include "ir/graph_copier.hpp"

namespace hexrun::core {

void GraphCopier::bind(const Value& value, Value* stand_in) {
  copies_[&value] = stand_in;
  stand_in->set_range(value.abi()->range);
  stand_in->mark_probabilities(value.holds_probabilities());
  originals.resize(graph->values().size());
  originals[stand_in->id()] = &value;
}

Value* GraphCopier::copy(const Value& value) {
  if (!copies_.contains(&value)) {
    bind(value, value.is_constant() ? graph->add_constant(value.name(), value.constant())
                                    : graph->add_input(value.name(), value.known));
  }
  return copies_[&value];
}

void GraphCopier::copy(const Node& node) {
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
  added.pin = node.pin;
  for (size_t i = 0; i < names.size(); ++i) {
    added.outputs()[i]->known = node.outputs()[i]->known;
    bind(*node.outputs()[i], added.outputs()[i]);
  }
}

void GraphCopier::copy_nodes_and_outputs(const Graph& whole) {
  for (const Node& node : whole.nodes()) {
    copy(node);
  }
  for (const Graph::Output& output : whole.outputs()) {
    graph->add_output(output.name, copy(*output.value));
  }
  for (const auto& [original, stand_in] : copies_) {
    const auto lod = copies_.find(original->lod);
    stand_in->lod = lod != copies_.end() ? lod->second : nullptr;
  }
}

Values GraphCopier::original_inputs() const {
  Values values;
  for (const Value* input : graph->inputs()) {
    values.push_back(const_cast<Value*>(originals[input->id()]));
  }
  return values;
}

std::unique_ptr<Graph> clone(const Graph& graph, const Tensors& inputs) {
  GraphCopier copier;
  Graph& copy = *copier.graph;
  for (size_t i = 0; i < graph.inputs().size(); ++i) {
    const Value& input = *graph.inputs()[i];
    const Tensor given = i < inputs.size() ? inputs[i] : Tensor();
    Value* stand_in = copy.add_input(input.name(), is_dtype(given.dtype) ? given : input.known);
    if (given.data != nullptr) {
      stand_in = copy.add_constant(input.name(), std::make_shared<Constant>(given));
    }
    stand_in->mark_probabilities(given.holds_probabilities);
    copier.bind(input, stand_in);
  }
  copier.copy_nodes_and_outputs(graph);
  copy.prebuilt = inputs.empty() ? graph.prebuilt : nullptr;
  return std::move(copier.graph);
}

std::unique_ptr<Graph> close_over(const Graph& body, std::span<Value* const> captured) {
  GraphCopier copier;
  Graph& copy = *copier.graph;
  const size_t own = body.inputs().size() - captured.size();
  for (size_t i = 0; i < body.inputs().size(); ++i) {
    const Value& input = *body.inputs()[i];
    const Value* outer = i < own ? nullptr : captured[i - own];
    Value* stand_in =
        outer != nullptr && outer->is_constant()
            ? copy.add_constant(input.name(), outer->constant())
            : copy.add_input(input.name(), outer != nullptr ? outer->known : Tensor());
    stand_in->mark_probabilities(outer != nullptr && outer->holds_probabilities());
    copier.bind(input, stand_in);
  }
  copier.copy_nodes_and_outputs(body);
  return std::move(copier.graph);
}

}  // namespace hexrun::core
