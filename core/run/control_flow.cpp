#include "run/control_flow.hpp"

#include <utility>

#include "compile/body_types.hpp"
#include "compile/control_ops.hpp"
#include "graph/extract.hpp"
#include "hexrun/limits.hpp"
#include "report/trace.hpp"
#include "run/collection.hpp"

namespace hexrun::core {
namespace {

/// No items of the type `item`. Extents that it leaves open are those of `given`, or else 0.
Tensor empty_stack(const Tensor& item, const Tensor& given) {
  if (item.dtype == HXR_NO_DTYPE || (!item.has_rank() && item.dtype == given.dtype)) {
    return given;
  }
  Shape shape = item.has_rank() ? stacked_type(item, 0).copy_shape() : given.copy_shape();
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (!is_known(shape[axis])) {
      shape[axis] = given.rank == std::ssize(shape) ? given.dims[axis] : 0;
    }
  }
  const TensorView type(item.dtype, shape);
  return type.size() == 0 ? Tensor::borrow(&type).allocated() : given;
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
    std::unique_ptr<Graph> closed = close_over(*body, captured);
    for (Node& inner : closed->nodes()) {
      inner.pin = node.pin;
    }
    bodies_.push_back(
        {std::make_unique<Deferred>(std::move(closed), options), first, operands_.size() - first});
  }
  require(!is_loop_ || (bodies_.size() == 1 && carried == num_outputs_), label_,
          ": a loop has one body, and an output for each value that it carries");
}

int64_t ControlFlow::choice(const Tensor& selector) const {
  require(selector.size() == 1 && !is_float(selector.dtype), label_,
          ": its condition must be one boolean or integer, but is ", selector);
  return selector.to_vector<int64_t>()[0];
}

Tensors ControlFlow::with_captures(const Body& body, Tensors inputs, const Tensors& operands) {
  const auto captures = std::span(operands).subspan(body.first_capture, body.num_captures);
  inputs.insert(inputs.end(), captures.begin(), captures.end());
  return inputs;
}

Tensors ControlFlow::run_body(const Body& body, Tensors inputs, const Tensors& operands,
                              const RunContext& context) const {
  inputs = with_captures(body, std::move(inputs), operands);
  return in_context([&] { return body.graph->run(inputs, context); }, "in ", label_);
}

Tensors ControlFlow::without_iterations(const Tensors& operands) const {
  const auto initial = std::span(operands).subspan(1, num_outputs_);
  Tensors outputs(initial.begin(), initial.end());
  if (num_carried_ < num_outputs_) {
    const auto carried = initial.first(num_carried_);
    const Tensors types = bodies_[0].graph->output_types(
        with_captures(bodies_[0], {carried.begin(), carried.end()}, operands));
    for (size_t i = num_carried_; i < num_outputs_; ++i) {
      outputs[i] = empty_stack(types[i + 1], outputs[i]);
    }
  }
  return outputs;
}

Tensors ControlFlow::run_loop(const Tensors& operands, const RunContext& context) const {
  if (choice(operands[0]) == 0) {
    return context.stop.heed([&] { return without_iterations(operands); });
  }
  const auto initial = std::span(operands).first(num_outputs_ + 1);
  Tensors state(initial.begin(), initial.end());  // The condition, and then the values.
  const auto num_carried = static_cast<ptrdiff_t>(num_carried_);
  std::vector<Collection> collected(num_outputs_);
  RunContext inner = context;
  while (choice(state[0]) != 0) {
    context.stop.check();
    inner.iteration = (*context.iterations)++;
    require(inner.iteration < kMaxLoopIterations, label_, ": the run's loops have made ",
            kMaxLoopIterations, " iterations, which is the limit");
    state =
        run_body(bodies_[0], {state.begin() + 1, state.begin() + 1 + num_carried}, operands, inner);
    for (size_t i = num_carried_; i < num_outputs_; ++i) {
      in_context([&] { collected[i].add(std::exchange(state[i + 1], {})); }, label_);
    }
  }
  for (size_t i = num_carried_; i < num_outputs_; ++i) {
    state[i + 1] = in_context([&] { return std::exchange(collected[i], {}).stack(); }, label_);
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
