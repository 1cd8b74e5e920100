#include "runtime/deferred_graph.hpp"

#include "base/thread_context.hpp"
#include "ir/graph_copier.hpp"
#include "passes/body_types.hpp"
#include "runtime/executable.hpp"

namespace hexrun::core {
namespace {

bool is_needed_as_constant(const Value* value) {
  return std::ranges::any_of(value->users(), [&](const Node* user) {
    for (size_t i = 0; i < user->inputs().size(); ++i) {
      if (user->inputs()[i] == value && user->needs_constant(i)) {
        return true;
      }
    }
    return false;
  });
}

/// The type that every tensor with this one's key fits.
Tensor general_type(const Tensor& tensor, const Value& input) {
  if (input.known.has_rank()) {
    return input.known.type();
  }
  const Shape unknown(tensor.shape().size(), HXR_UNKNOWN);
  const TensorView ranked(tensor.dtype, unknown);
  return Tensor::borrow(&ranked);
}

}  // namespace

DeferredGraph::DeferredGraph(std::unique_ptr<const Graph> graph, const CompileOptions& options,
                             size_t depth)
    : graph_(std::move(graph)),
      constants_(graph_->hold_constants()),
      options_(options),
      depth_(depth),
      compiled_(options.cached_shapes),
      output_types_(options.cached_shapes) {
  std::ranges::transform(graph_->inputs(), std::back_inserter(needed_as_constant_),
                         is_needed_as_constant);
}

Task<Tensors> DeferredGraph::run(const Tensors& inputs, const RunContext& context) const {
  const std::shared_ptr<const Executable> compiled = compiled_for(inputs, context.cancellation);
  co_return co_await compiled->run(inputs, context);
}

// A body that never runs may well not suit its inputs, which is then no fault.
Tensors DeferredGraph::output_types(const Tensors& inputs) const {
  CacheKey key;
  Tensors types;
  for (const Tensor& input : inputs) {
    key.add_shape(types.emplace_back(input.type()));
  }
  const auto infer = [&] {
    try {
      return std::make_shared<Tensors>(infer_body(*graph_, types, *options_.registry));
    } catch (const Error& error) {
      if (error.status() != HXR_ERROR_INVALID && error.status() != HXR_ERROR_UNSUPPORTED) {
        throw;
      }
      return std::make_shared<Tensors>(graph_->outputs().size());
    }
  };
  const std::lock_guard lock(mutex_);
  return *output_types_.get(std::move(key), infer);
}

std::shared_ptr<const Executable> DeferredGraph::compiled_for(
    const Tensors& inputs, const CancellationToken& cancellation) const {
  const ScopedContext charged = options_.host->charge();
  // A body ignores whether an input holds probabilities. That can change from one iteration to the
  // next, which would compile the body twice.
  const auto holds_probabilities = [&](size_t i) {
    return depth_ > 0 && inputs[i].holds_probabilities;
  };
  CacheKey key;
  for (size_t i = 0; i < inputs.size(); ++i) {
    key.add_type(inputs[i]);
    key.add_plain(holds_probabilities(i));
    if (needed_as_constant_[i]) {
      key.add_shape(inputs[i]);
      key.add_elements(inputs[i].on_host());
    }
  }
  const auto compile = [&] {
    Tensors types;
    for (size_t i = 0; i < inputs.size(); ++i) {
      const bool constant = needed_as_constant_[i] || inputs[i].is_absent();
      types.push_back(constant ? inputs[i].cloned()
                               : general_type(inputs[i], *graph_->inputs()[i]));
      types.back().holds_probabilities = holds_probabilities(i);
    }
    std::shared_ptr<Executable> made;
    options_.host->execute(cancellation, [&] {
      made = std::make_shared<Executable>(clone(*graph_, types), options_, depth_);
    });
    return made;
  };
  const std::lock_guard lock(mutex_);
  return compiled_.get(std::move(key), compile);
}

}  // namespace hexrun::core
