#include "passes/branch_inlining.hpp"

#include <unordered_map>
#include <utility>

#include "ir/control_ops.hpp"

namespace hexrun::core {
namespace {

/// A body, and the outer values that its inputs stand for.
struct Closure {
  const Graph* body = nullptr;
  std::span<Value* const> captured;
};

/// Has no body unless the branch is well formed, so that running it reports what is wrong.
Closure taken_body(const Node& node) {
  const Operation& operation = node.operation();
  if (!is_control(operation.definition) || is_loop(node)) {
    return {};
  }
  const Value& selector = *node.inputs()[0];
  if (!selector.is_constant() || selector.known.size() != 1 || is_float(selector.known.dtype)) {
    return {};
  }
  int64_t index = selector.load().to_vector<int64_t>()[0];
  auto captures = std::span(node.inputs()).last(operation.num_captures);
  for (const auto& attribute : operation.attributes) {
    const Graph* body = attribute->body();
    if (body == nullptr || body->inputs().size() != body->num_captures() ||
        body->outputs().size() != node.outputs().size()) {
      return {};
    }
    if (index-- == 0) {
      return {body, captures.first(body->num_captures())};
    }
    captures = captures.subspan(body->num_captures());
  }
  return {};
}

}  // namespace

std::optional<std::vector<Node*>> inline_constant_branch(Graph& graph, Node& node) {
  const Closure taken = taken_body(node);
  if (taken.body == nullptr) {
    return std::nullopt;
  }
  std::unordered_map<const Value*, Value*> copies{{nullptr, nullptr}};
  for (size_t i = 0; i < taken.captured.size(); ++i) {
    copies[taken.body->inputs()[i]] = taken.captured[i];
  }
  const auto copy = [&](const Value* value) {
    if (!copies.contains(value)) {
      copies[value] = graph.add_constant(value->name(), value->constant());
    }
    return copies[value];
  };

  std::vector<Node*> added;
  for (const Node& inner : taken.body->nodes()) {
    Values inputs(inner.inputs().size());
    std::ranges::transform(inner.inputs(), inputs.begin(), copy);
    std::vector<std::string> names(inner.outputs().size());
    std::ranges::transform(inner.outputs(), names.begin(), &Value::name);
    added.push_back(&graph.add_node(inner.operation(), std::move(inputs), names, &node));
    added.back()->pin = node.pin;
    for (size_t i = 0; i < names.size(); ++i) {
      copies[inner.outputs()[i]] = added.back()->outputs()[i];
    }
  }
  for (size_t i = 0; i < node.outputs().size(); ++i) {
    graph.replace(*node.outputs()[i], *copy(taken.body->outputs()[i].value));
  }
  graph.remove(node);

  for (auto inner = added.rbegin(); inner != added.rend(); ++inner) {
    if (std::ranges::none_of((*inner)->outputs(), &Value::is_used)) {
      graph.remove(*std::exchange(*inner, nullptr));
    }
  }
  std::erase(added, nullptr);
  return added;
}

}  // namespace hexrun::core
