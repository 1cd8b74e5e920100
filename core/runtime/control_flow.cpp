#include "runtime/control_flow.hpp"

#include <utility>

#include "base/thread_context.hpp"
#include "hexrun/limits.hpp"
#include "passes/body_types.hpp"
#include "runtime/scan_output.hpp"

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

void check_iteration(uint64_t iteration) {
  require(iteration < kMaxLoopIterations, "the run's loops have made ", kMaxLoopIterations,
          " iterations, which is the limit");
}

void check_branch_index(int64_t index, int64_t num_bodies) {
  require(index >= 0 && index < num_bodies, "the index ", index, " is out of range for ",
          num_bodies, " choices");
}

}  // namespace

ControlFlow::ControlFlow(OutlinedControl node, const CompileOptions& options)
    : host_(*options.host),
      label_(std::move(node.label)),
      is_loop_(node.is_loop),
      num_outputs_(node.num_outputs),
      num_carried_(node.num_carried) {
  for (OutlinedControl::Body& body : node.bodies) {
    bodies_.push_back({std::make_unique<DeferredGraph>(std::move(body.graph), options),
                       body.first_capture, body.num_captures});
  }
}

int64_t ControlFlow::read_condition(const Tensor& condition) const {
  const auto read = [&] {
    require(condition.size() == 1 && !is_float(condition.dtype),
            "the condition must be one boolean or integer, but is ", condition);
    return condition.on_host().to_vector<int64_t>()[0];
  };
  return in_node(read, label_);
}

Tensors ControlFlow::with_captures(const Body& body, Tensors inputs, const Tensors& operands) {
  const auto captures = std::span(operands).subspan(body.first_capture, body.num_captures);
  inputs.insert(inputs.end(), captures.begin(), captures.end());
  return inputs;
}

Task<Tensors> ControlFlow::run_body(const Body& body, Tensors inputs, const Tensors& operands,
                                    const RunContext& context) const {
  inputs = with_captures(body, std::move(inputs), operands);
  try {
    co_return co_await body.graph->run(inputs, context);
  } catch (const Error& error) {
    throw error.with_message(text("in ", label_, ": ", error.what()));
  }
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

Task<Tensors> ControlFlow::run_loop(const Tensors& operands, const RunContext& context) const {
  if (read_condition(operands[0]) == 0) {
    const ScopedContext charged = host_.charge();
    co_return with_cancellation(context.cancellation, [&] { return without_iterations(operands); });
  }
  const auto initial = std::span(operands).first(num_outputs_ + 1);
  Tensors state(initial.begin(), initial.end());  // The condition, and then the values.
  const auto num_carried = static_cast<ptrdiff_t>(num_carried_);
  std::vector<ScanOutput> scan_outputs(num_outputs_);
  RunContext inner = context;
  while (read_condition(state[0]) != 0) {
    context.cancellation.check();
    inner.iteration = (*context.iterations)++;
    in_node([&] { check_iteration(inner.iteration); }, label_);
    Tensors carried(state.begin() + 1, state.begin() + 1 + num_carried);
    state = co_await run_body(bodies_[0], std::move(carried), operands, inner);
    const ScopedContext charged = host_.charge();
    for (size_t i = num_carried_; i < num_outputs_; ++i) {
      in_node([&] { scan_outputs[i].add(std::exchange(state[i + 1], {}).on_host()); }, label_);
    }
  }
  const ScopedContext charged = host_.charge();
  for (size_t i = num_carried_; i < num_outputs_; ++i) {
    state[i + 1] = in_node([&] { return std::exchange(scan_outputs[i], {}).stack(); }, label_);
  }
  co_return Tensors(state.begin() + 1, state.end());
}

Task<Tensors> ControlFlow::run(const Tensors& operands, const RunContext& context) const {
  if (is_loop_) {
    return run_loop(operands, context);
  }
  const int64_t index = read_condition(operands[0]);
  in_node([&] { check_branch_index(index, std::ssize(bodies_)); }, label_);
  return run_body(bodies_[index], {}, operands, context);
}

void ControlFlow::explain(RunObserver& observer) const {
  for (const Body& body : bodies_) {
    observer.on_deferred(body.graph->graph());
  }
}

}  // namespace hexrun::core
