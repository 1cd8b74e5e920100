#include "passes/outlining.hpp"

#include "ir/control_ops.hpp"
#include "ir/graph_copier.hpp"

namespace hexrun::core {

OutlinedControl outline(const Node& node) {
  const size_t num_own_inputs = node.inputs().size() - node.operation().num_captures;
  const auto own_inputs = std::span(node.inputs()).first(num_own_inputs);
  OutlinedControl control{.label = node.label(),
                          .is_loop = is_loop(node),
                          .num_outputs = node.outputs().size(),
                          .operands = {own_inputs.begin(), own_inputs.end()}};
  const size_t num_initial_values = num_own_inputs - 1;
  const size_t num_body_outputs = control.num_outputs + (control.is_loop ? 1 : 0);
  std::span<Value* const> captures = std::span(node.inputs()).subspan(num_own_inputs);
  for (const auto& attribute : node.operation().attributes) {
    const Graph* body = attribute->body();
    require(body != nullptr && body->inputs().size() <= num_initial_values + body->num_captures() &&
                body->outputs().size() == num_body_outputs,
            "the body '", attribute->name, "' must be a graph with at most ", num_initial_values,
            " inputs and with ", num_body_outputs, " outputs");
    control.num_carried = body->inputs().size() - body->num_captures();
    const auto captured = captures.first(body->num_captures());
    captures = captures.subspan(captured.size());
    const size_t first = control.operands.size();
    std::ranges::remove_copy_if(captured, std::back_inserter(control.operands),
                                &Value::is_constant);
    std::unique_ptr<Graph> closed = close_over(*body, captured);
    for (Node& inner : closed->nodes()) {
      inner.pin = node.pin;
    }
    control.bodies.push_back({std::move(closed), first, control.operands.size() - first});
  }
  require(
      !control.is_loop || (control.bodies.size() == 1 && num_initial_values == control.num_outputs),
      "a loop needs one body and an output for each initial value, but has ", control.bodies.size(),
      " bodies, ", num_initial_values, " values and ", control.num_outputs, " outputs");
  return control;
}

}  // namespace hexrun::core
