#include "runtime/executable.hpp"

#include "runtime/stage_plan.hpp"

namespace hexrun::core {
namespace {

Tensors select_results(const Tensors& results, const ResultIndices& indices) {
  Tensors selected(indices.size());
  std::ranges::transform(indices, selected.begin(), [&](size_t index) { return results[index]; });
  return selected;
}

}  // namespace

Executable::Executable(std::unique_ptr<Graph> graph, const CompileOptions& options, size_t depth,
                       const DeviceChoices& choices)
    : options_(options) {
  SplitGraph split = run_passes(std::move(graph), *options.registry, options.passes, depth);
  first_prefix_result_ = split.first_prefix_result;
  for (auto& [node, inputs] : split.controls) {
    controls_.push_back({std::make_unique<ControlFlow>(std::move(node), options), inputs});
  }
  for (auto& [subgraph, inputs] : split.deferred) {
    deferred_.push_back(
        {std::make_unique<DeferredGraph>(std::move(subgraph), options, depth + 1), inputs});
  }
  prefix_ = make_schedule(std::move(split.prefix), options.rules(), choices);
}

Task<Tensors> Executable::run(const Tensors& inputs, const RunContext& context) const {
  return deferred_.empty() ? run_prefix(inputs, context) : run_all_parts(inputs, context);
}

Task<Tensors> Executable::run_all_parts(const Tensors& inputs, const RunContext& context) const {
  size_t iterations = 0;
  RunContext last = context;
  last.iterations = context.iterations != nullptr ? context.iterations : &iterations;
  RunContext earlier = last;
  earlier.places = {};

  Tensors results = co_await run_prefix(inputs, earlier);
  auto next = results.insert(results.begin(), first_prefix_result_, Tensor());
  for (const auto& control : controls_) {
    const Tensors operands = select_results(results, control.inputs);
    const Tensors made = co_await control.runnable->run(operands, earlier);
    next = std::ranges::copy(made, next).out;
  }
  for (size_t i = 0; i + 1 < deferred_.size(); ++i) {
    const Tensors operands = select_results(results, deferred_[i].inputs);
    const Tensors made = co_await deferred_[i].runnable->run(operands, earlier);
    next = std::ranges::copy(made, next).out;
  }
  const Tensors operands = select_results(results, deferred_.back().inputs);
  co_return co_await deferred_.back().runnable->run(operands, last);
}

Task<Tensors> Executable::run_prefix(const Tensors& inputs, const RunContext& context) const {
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
      idle_requests_.push_back(std::make_unique<Request>(prefix_, options_));
    }
    request.reset(idle_requests_.back().release());
    idle_requests_.pop_back();
  }
  co_return co_await request->run(inputs, context);
}

Tensors Executable::output_types() const {
  return (deferred_.empty() ? *prefix_.graph : deferred_.back().runnable->graph()).output_types();
}

void Executable::explain(const Tensors& inputs, RunObserver& observer) const {
  Tensors types = static_types(*prefix_.graph);
  if (!inputs.empty() && !prefix_.stages.empty()) {
    Tensors tensors(types.size());
    for (size_t i = 0; i < inputs.size(); ++i) {
      tensors[prefix_.graph->inputs()[i]->id()] = inputs[i].on_host();
    }
    for (const Stage& stage : prefix_.stages) {
      infer_stage(stage, tensors, types);
      if (!stage.is_length_arithmetic()) {
        check_not_refused(prefix_, stage, types);
        break;
      }
      for (const Value* result : stage.shape_results) {
        tensors[result->id()] = types[result->id()];
      }
    }
  }
  observer.on_schedule(prefix_, types, {});
  for (const auto& control : controls_) {
    control.runnable->explain(observer);
  }
  for (const auto& subgraph : deferred_) {
    observer.on_deferred(subgraph.runnable->graph());
  }
}

}  // namespace hexrun::core
