#include "run/control_flow.hpp"

#include "compile/control_ops.hpp"
#include "graph/extract.hpp"
#include "hexrun/limits.hpp"
#include "report/trace.hpp"

namespace hexrun::core {
namespace {

/// A copy of `body` whose captures are as well known as the outer values, `captured`.
std::unique_ptr<Graph> close_over(const Graph& body, std::span<Value* const> captured) {
  Extraction extraction;
  Graph& copy = *extraction.graph;
  const size_t own = body.inputs().size() - captured.size();
  for (size_t i = 0; i < body.inputs().size(); ++i) {
    const Value& input = *body.inputs()[i];
    const Value* outer = i < own ? nullptr : captured[i - own];
    extraction.bind(input,
                    outer != nullptr && outer->is_constant()
                        ? copy.add_constant(input.name(), outer->constant())
                        : copy.add_input(input.name(), outer != nullptr ? outer->known : Tensor()));
  }
  extraction.copy_nodes_and_outputs(body);
  return std::move(extraction.graph);
}

Tensor stack(const Tensors& parts) {
  Shape shape = parts[0].copy_shape();
  shape.insert(shape.begin(), std::ssize(parts));
  const TensorView type(parts[0].dtype, shape);
  Tensor whole = Tensor::borrow(&type).allocated();
  auto* next = static_cast<std::byte*>(whole.data);
  for (const Tensor& part : parts) {
    require(fits(part, parts[0]), "it cannot stack ", part, " on ", parts[0]);
    next = std::copy_n(static_cast<const std::byte*>(part.data), part.bytes(), next);
  }
  return whole;
}

}  // namespace

ControlFlow::ControlFlow(const Node& node, const CompileOptions& options)
    : label_(node.label()),
      is_loop_(is_loop(node)),
      num_outputs_(node.outputs().size()),
      operands_(node.inputs().begin(),
                node.inputs().end() - static_cast<ptrdiff_t>(node.operation().num_captures)) {
  const size_t carried = operands_.size() - 1;
  std::span<Value* const> captures = std::span(node.inputs()).subspan(operands_.size());
  for (const auto& attribute : node.operation().attributes) {
    const Graph* body = attribute->body();
    require(body != nullptr && body->inputs().size() <= carried + body->num_captures() &&
                body->outputs().size() == num_outputs_ + (is_loop_ ? 1 : 0),
            label_, ": its body '", attribute->name, "' does not fit its inputs and outputs");
    num_carried_ = body->inputs().size() - body->num_captures();
    const auto captured = captures.first(body->num_captures());
    captures = captures.subspan(captured.size());
    const size_t first = operands_.size();
    std::ranges::remove_copy_if(captured, std::back_inserter(operands_), &Value::is_constant);
    bodies_.push_back({std::make_unique<Deferred>(close_over(*body, captured), options), first,
                       operands_.size() - first});
  }
  require(!is_loop_ || (bodies_.size() == 1 && carried == num_outputs_), label_,
          ": a loop has one body, and an output for each value that it carries");
}

int64_t ControlFlow::choice(const Tensor& selector) const {
  require(selector.size() == 1 && !is_float(selector.dtype), label_,
          ": its condition must be one boolean or integer, but is ", selector);
  return selector.to_vector<int64_t>()[0];
}

Tensors ControlFlow::run_body(const Body& body, Tensors inputs, const Tensors& operands,
                              const RunContext& context) const {
  const auto captures = std::span(operands).subspan(body.first_capture, body.num_captures);
  inputs.insert(inputs.end(), captures.begin(), captures.end());
  return in_context([&] { return body.graph->run(inputs, context); }, "in ", label_);
}

Tensors ControlFlow::run_loop(const Tensors& operands, const RunContext& context) const {
  const auto initial = std::span(operands).first(num_outputs_ + 1);
  Tensors state(initial.begin(), initial.end());  // The condition, and then the values.
  const auto num_carried = static_cast<ptrdiff_t>(num_carried_);
  std::vector<Tensors> collected(num_outputs_);
  while (choice(state[0]) != 0) {
    context.stop.check();
    require(++*context.iterations <= kMaxLoopIterations, label_, ": the run's loops have made ",
            kMaxLoopIterations, " iterations, which is the limit");
    state = run_body(bodies_[0], {state.begin() + 1, state.begin() + 1 + num_carried}, operands,
                     context);
    for (size_t i = num_carried_; i < num_outputs_; ++i) {
      collected[i].push_back(state[i + 1]);
    }
  }
  for (size_t i = num_carried_; i < num_outputs_ && !collected[i].empty(); ++i) {
    state[i + 1] = in_context([&] { return stack(collected[i]); }, label_);
  }
  return {state.begin() + 1, state.end()};
}

Tensors ControlFlow::run(const Tensors& operands, const RunContext& context) const {
  if (is_loop_) {
    return run_loop(operands, context);
  }
  const int64_t index = choice(operands[0]);
  require(index >= 0 && index < std::ssize(bodies_), label_, ": the index ", index,
          " is out of range for ", bodies_.size(), " choices");
  return run_body(bodies_[index], {}, operands, context);
}

void ControlFlow::explain(Trace& trace) const {
  for (const Body& body : bodies_) {
    trace.add_pending(body.graph->graph());
  }
}

}  // namespace hexrun::core
