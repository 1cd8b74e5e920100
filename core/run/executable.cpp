#include "run/executable.hpp"

#include "compile/control_ops.hpp"
#include "graph/extract.hpp"
#include "report/trace.hpp"
#include "run/stage_plan.hpp"

namespace hexrun::core {
namespace {

/// A tail holds a copy of all that follows, and may have a tail itself. From this depth on each is
/// cut in two, so that a long chain of them takes neither quadratic memory nor a deep stack.
constexpr size_t kDeepestWholeTail = 4;

bool is_pending(const Value* value) {
  return value != nullptr && value->producer() != nullptr &&
         value->producer()->role == Role::kPending;
}

Tensors pick(const Tensors& results, const std::vector<size_t>& places) {
  Tensors picked(places.size());
  std::ranges::transform(places, picked.begin(), [&](size_t place) { return results[place]; });
  return picked;
}

}  // namespace

Executable::Executable(std::unique_ptr<Graph> graph, const CompileOptions& options, size_t depth)
    : options_(options) {
  Lowering lowering(*graph, *options.registry, &options.pins);
  lowering.lower_all(options.optimize).refuse("the model has unsupported operators:");
  lowering.find_probabilities();
  if (options.optimize) {
    lowering.rewrite_all();
  }
  if (options.int8 && lowering.quantize_all(*options.int8) && options.optimize) {
    lowering.rewrite_all();
  }
  split_tail(*graph, depth);
  graph = clone(*graph);  // Leaves out the values that died, which would size every table.
  const PlacementRules rules{*options.registry, options.devices, options.allow_fallback};
  head_ = std::make_unique<Schedule>(std::move(graph), rules);
}

void Executable::split_tail(Graph& graph, size_t depth) {
  std::vector<const Node*> waiting;
  std::unordered_map<const Value*, size_t> places;
  for (const Node& node : graph.nodes()) {
    if (is_control(node.operation().definition) &&
        std::ranges::none_of(node.inputs(), is_pending)) {
      controls_.emplace_back(ControlFlow(node, options_), Sources());
      for (const Value* output : node.outputs()) {
        places.emplace(output, places.size());
      }
    } else if (node.role == Role::kPending) {
      waiting.push_back(&node);
    }
  }
  if (waiting.empty() && controls_.empty()) {
    return;
  }
  Extraction middle;
  Extraction tail;
  for (size_t i = 0; i < waiting.size(); ++i) {
    (depth >= kDeepestWholeTail && i < waiting.size() / 2 ? middle : tail).copy(*waiting[i]);
  }
  for (const Graph::Output& output : graph.outputs()) {
    tail.graph->add_output(output.name, tail.copy(*output.value));
  }
  for (const Value* input : tail.original_inputs()) {
    if (is_pending(input) && places.emplace(input, places.size()).second) {
      middle.graph->add_output(input->name(), middle.copy(*input));
    }
  }
  num_later_results_ = places.size();
  graph.clear_outputs();
  const auto sources_of = [&](const Values& values) {
    Sources sources;
    for (Value* value : values) {
      if (!is_pending(value)) {
        graph.add_output(value->name(), value);
      }
      sources.push_back(is_pending(value) ? places.at(value)
                                          : num_later_results_ + graph.outputs().size() - 1);
    }
    return sources;
  };
  const auto defer = [&](Extraction& part) {
    Sources sources = sources_of(part.original_inputs());
    return Part{std::make_unique<Deferred>(std::move(part.graph), options_, depth + 1),
                std::move(sources)};
  };
  for (auto& [control, sources] : controls_) {
    sources = sources_of(control.operands());
  }
  middle_ = middle.graph->nodes().empty() ? Part() : defer(middle);
  tail_ = defer(tail);
  graph.remove_unused();
}

Tensors Executable::run(const Tensors& inputs, const RunContext& context) const {
  if (!tail_.graph) {
    return run_head(inputs, context);
  }
  size_t iterations = 0;
  RunContext outer = context;
  outer.iterations = context.iterations != nullptr ? context.iterations : &iterations;
  RunContext inner = outer;
  inner.flags &= ~HXR_RUN_KEEP_ON_DEVICE;
  Tensors results = run_head(inputs, inner);
  auto next = results.insert(results.begin(), num_later_results_, Tensor());
  for (const auto& [control, sources] : controls_) {
    next = std::ranges::copy(control.run(pick(results, sources), inner), next).out;
  }
  if (middle_.graph) {
    std::ranges::copy(middle_.graph->run(pick(results, middle_.sources), inner), next);
  }
  return tail_.graph->run(pick(results, tail_.sources), outer);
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
      idle_requests_.push_back(
          std::make_unique<Request>(*head_, options_.cached_shapes, *options_.scratch));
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
  if (tail_.graph) {
    trace.add_pending(tail_.graph->graph());
  }
}

}  // namespace hexrun::core
