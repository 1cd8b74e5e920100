#include "run/executable.hpp"

#include "compile/lowering.hpp"
#include "graph/extract.hpp"
#include "report/trace.hpp"
#include "run/stage_plan.hpp"

namespace hexrun::core {
namespace {

bool is_needed_as_constant(const Value& value) {
  return std::ranges::any_of(value.users(), [&](const Node* user) {
    for (size_t i = 0; i < user->inputs().size(); ++i) {
      if (user->inputs()[i] == &value && in_mask(user->definition().constant_inputs, i)) {
        return true;
      }
    }
    return false;
  });
}

}  // namespace

Executable::Executable(std::unique_ptr<Graph> graph, const CompileOptions& options)
    : options_(options), tails_(options.cached_shapes) {
  Lowering lowering(*graph, *options.registry);
  lowering.lower_all().refuse("the model has unsupported operators:");
  if (options.optimize) {
    lowering.rewrite_all();
  }
  split_tail(*graph);
  graph = clone(*graph);  // Leaves out the values that died, which would size every table.
  Placement placement = place(*graph, *options.registry, options.devices, options.allow_fallback);
  head_ = std::make_unique<Schedule>(std::move(graph), std::move(placement));
}

void Executable::split_tail(Graph& graph) {
  Extraction tail;
  for (const Node& node : graph.nodes()) {
    if (node.role == Role::kPending) {
      tail.copy(node);
    }
  }
  if (tail.graph->nodes().empty()) {
    return;
  }
  for (const Graph::Output& output : graph.outputs()) {
    tail.graph->add_output(output.name, tail.copy(*output.value));
  }
  graph.clear_outputs();
  for (const Value* input : tail.graph->inputs()) {
    graph.add_output(input->name(), const_cast<Value*>(tail.originals[input->id()]));
  }
  graph.remove_unused();
  tail_ = std::move(tail.graph);
}

Tensors Executable::run(const Tensors& inputs, const RunContext& context) const {
  const Tensors outputs = run_head(inputs, context);
  return tail_ ? tail_for(outputs)->run(outputs, context) : outputs;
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

std::shared_ptr<const Executable> Executable::tail_for(const Tensors& inputs) const {
  Key key;
  Tensors facts;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Value& value = *tail_->inputs()[i];
    if (is_needed_as_constant(value)) {
      key.add_shape(inputs[i]);
      key.add_elements(inputs[i]);
      facts.push_back(inputs[i].cloned());
    } else {
      key.add_rank(inputs[i]);
      const Shape unknown(inputs[i].shape().size(), HXR_UNKNOWN);
      const TensorView ranked(inputs[i].dtype, unknown);
      facts.push_back(value.known.has_rank() ? value.known.type() : Tensor::borrow(&ranked));
    }
  }
  const std::lock_guard lock(tails_mutex_);
  return tails_.get(std::move(key),
                    [&] { return std::make_shared<Executable>(clone(*tail_, facts), options_); });
}

void Executable::explain(const Tensors& inputs, Trace& trace) const {
  Tensors facts = initial_facts(*head_->graph);
  if (!inputs.empty() && !head_->stages.empty()) {
    Tensors tensors(facts.size());
    for (size_t i = 0; i < inputs.size(); ++i) {
      tensors[head_->graph->inputs()[i]->id()] = inputs[i];
    }
    infer_stage(head_->stages.front(), tensors, facts);
  }
  trace.add(*head_, facts, {});
  if (tail_) {
    trace.add_pending(*tail_);
  }
}

}  // namespace hexrun::core
