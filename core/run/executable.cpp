#include "run/executable.hpp"

#include "compile/control_ops.hpp"
#include "graph/extract.hpp"
#include "report/trace.hpp"
#include "run/stage_plan.hpp"

namespace hexrun::core {
namespace {

bool is_pending(const Value* value) {
  return value->producer() != nullptr && value->producer()->role == Role::kPending;
}

Tensors pick(const Tensors& results, const std::vector<size_t>& places) {
  Tensors picked(places.size());
  std::ranges::transform(places, picked.begin(), [&](size_t place) { return results[place]; });
  return picked;
}

}  // namespace

Executable::Executable(std::unique_ptr<Graph> graph, const CompileOptions& options)
    : options_(options) {
  Lowering lowering(*graph, *options.registry);
  lowering.lower_all(options.optimize).refuse("the model has unsupported operators:");
  if (options.optimize) {
    lowering.rewrite_all();
  }
  if (options.int8 && lowering.quantize_all(*options.int8) && options.optimize) {
    lowering.rewrite_all();
  }
  split_tail(*graph);
  graph = clone(*graph);  // Leaves out the values that died, which would size every table.
  const PlacementRules rules{*options.registry, options.devices, options.allow_fallback,
                             options.pins};
  head_ = std::make_unique<Schedule>(std::move(graph), rules);
}

void Executable::split_tail(Graph& graph) {
  Extraction tail;
  Values control_results;
  for (const Node& node : graph.nodes()) {
    if (is_control(node.operation().definition) &&
        std::ranges::none_of(node.inputs(), is_pending)) {
      controls_.emplace_back(ControlFlow(node, options_), Sources());
      control_results.insert(control_results.end(), node.outputs().begin(), node.outputs().end());
    } else if (node.role == Role::kPending) {
      tail.copy(node);
    }
  }
  if (tail.graph->nodes().empty() && controls_.empty()) {
    return;
  }
  for (const Graph::Output& output : graph.outputs()) {
    tail.graph->add_output(output.name, tail.copy(*output.value));
  }
  graph.clear_outputs();
  const auto source_of = [&](Value* value) -> size_t {
    if (is_pending(value)) {
      return std::ranges::find(control_results, value) - control_results.begin();
    }
    graph.add_output(value->name(), value);
    return control_results.size() + graph.outputs().size() - 1;
  };
  for (auto& [control, sources] : controls_) {
    std::ranges::transform(control.operands(), std::back_inserter(sources), source_of);
  }
  for (const Value* input : tail.graph->inputs()) {
    tail_sources_.push_back(source_of(const_cast<Value*>(tail.originals[input->id()])));
  }
  num_control_results_ = control_results.size();
  graph.remove_unused();
  tail_ = std::make_unique<Deferred>(std::move(tail.graph), options_);
}

Tensors Executable::run(const Tensors& inputs, const RunContext& context) const {
  if (!tail_) {
    return run_head(inputs, context);
  }
  RunContext inner = context;
  inner.options.flags &= ~HXR_RUN_KEEP_ON_DEVICE;
  Tensors results = run_head(inputs, inner);
  auto next = results.insert(results.begin(), num_control_results_, Tensor());
  for (const auto& [control, sources] : controls_) {
    next = std::ranges::copy(control.run(pick(results, sources), inner), next).out;
  }
  return tail_->run(pick(results, tail_sources_), context);
}

Tensors Executable::run_head(const Tensors& inputs, const RunContext& context) const {
  // The idle list has room for every request, so that giving one back cannot fail.
  const auto give_back = [this](Request* request) {
    const std::lock_guard lock(requests_mutex_);
    idle_requests_.emplace_back(request);
  };
  std::unique_ptr<Request, decltype(give_back)> request(nullptr, give_back);
  {
    const std::lock_guard lock(requests_mutex_);
    if (idle_requests_.empty()) {
      idle_requests_.reserve(idle_requests_.capacity() + 1);
      idle_requests_.push_back(std::make_unique<Request>(*head_, options_.cached_shapes));
    }
    request.reset(idle_requests_.back().release());
    idle_requests_.pop_back();
  }
  return request->run(inputs, context);
}

void Executable::explain(const Tensors& inputs, Trace& trace) const {
  Tensors facts = initial_facts(*head_->graph);
  if (!inputs.empty() && !head_->stages.empty()) {
    Tensors tensors(facts.size());
    for (size_t i = 0; i < inputs.size(); ++i) {
      tensors[head_->graph->inputs()[i]->id()] = inputs[i].on_host();
    }
    infer_stage(head_->stages.front(), tensors, facts);
  }
  trace.add(*head_, facts, {});
  for (const auto& [control, sources] : controls_) {
    control.explain(trace);
  }
  if (tail_) {
    trace.add_pending(tail_->graph());
  }
}

}  // namespace hexrun::core
