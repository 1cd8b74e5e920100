#include "runners/fixed_shapes.hpp"

#include "base/cache_key.hpp"
#include "base/log.hpp"
#include "ir/graph_copier.hpp"

namespace hexrun::core {
namespace {

/// Each is another copy of the weights.
constexpr size_t kMostShapes = 4;

bool is_open(const Value* value) { return value != nullptr && !value->known.has_shape(); }

/// Looks for a node whose open extents may be why a listed device has declined it.
struct OpenRefusals : RunObserver {
  void on_schedule(const Schedule& schedule, const Tensors& /*types*/,
                   const Timings& /*timings*/) override {
    std::set<size_t> origins;
    for (const auto& [node, assignment] : schedule.placement) {
      if (assignment.device->listed && !assignment.device->is_fallback()) {
        origins.insert(assignment.origin);
      }
      for (const Refusal& refusal : assignment.refusals) {
        found =
            found || (!refusal.device->is_fallback() && knows_operator(*refusal.device, *node) &&
                      std::ranges::any_of(node->inputs(), is_open));
      }
    }
    offloaded = origins.size();
  }

  bool found = false;
  size_t offloaded = 0;  ///< As `count_offloaded`.
};

class FixedShapes : public RunnerWrapper {
 public:
  FixedShapes(RunnerPointer general, std::unique_ptr<Graph> source, RunnerOptions options,
              CompileFor compile_for, size_t offloaded)
      : RunnerWrapper(std::move(general)),
        options_(std::move(options)),
        compile_for_(compile_for),
        offloaded_(offloaded),
        source_(std::move(source)) {
    options_.compile.is_quiet = true;
  }

  /// A stream's shapes change with every step.
  Task<Tensors> run(const Tensors& inputs, const RunContext& context) const override {
    return (context.keeps_caches ? *inner_ : runner_for(inputs, context.cancellation))
        .run(inputs, context);
  }

  void explain(const Tensors& inputs, RunObserver& observer) const override {
    runner_for(inputs, CancellationToken()).explain(inputs, observer);
  }

  void predict(const Tensors& inputs, RunObserver& observer) const override {
    runner_for(inputs, CancellationToken()).predict(inputs, observer);
  }

 private:
  const Runner& runner_for(const Tensors& inputs, const CancellationToken& cancellation) const {
    CacheKey key;
    std::ranges::for_each(inputs, [&](const Tensor& input) { key.add_shape(input); });
    const std::lock_guard lock(mutex_);
    if (source_ && !inputs.empty() && !runners_.contains(key)) {
      try {
        options_.compile.host->execute(cancellation, [&] { add_runner(key, inputs); });
      } catch (const Error& error) {
        if (error.status() == HXR_ERROR_CANCELLED) {
          throw;
        }
        // If the shapes are wrong, the run will say so.
        if (error.status() != HXR_ERROR_INVALID) {
          notice("cannot compile the model for fixed shapes: ", error.what());
          source_.reset();
        }
      }
    }
    const auto found = runners_.find(key);
    return found != runners_.end() ? *found->second : *inner_;
  }

  void add_runner(const CacheKey& key, const Tensors& inputs) const {
    Tensors types(inputs.size());
    std::ranges::transform(inputs, types.begin(), &Tensor::type);
    const CompileOptions& compile = options_.compile;
    const SplitGraph split =
        run_passes(clone(*source_, types), *compile.registry, compile.passes, 0);
    const size_t offloaded = count_offloaded(*split.prefix, compile.rules());
    if (offloaded <= offloaded_) {
      source_.reset();
      return;
    }
    runners_.emplace(key, compile_for_(clone(*source_, types), options_));
    const bool is_last = runners_.size() == kMostShapes;
    notice("the listed devices take ", offloaded - offloaded_,
           " more nodes at fixed shapes, so the model is compiled for ", join(types),
           is_last ? "; any further shapes run as it was placed at load" : "");
    if (is_last) {
      source_.reset();
    }
  }

  RunnerOptions options_;
  CompileFor compile_for_;
  size_t offloaded_;  ///< With open shapes.

  mutable ForkSafeMutex mutex_;
  mutable std::unique_ptr<const Graph> source_;  ///< Null once no more shapes are to be compiled.
  mutable std::map<CacheKey, RunnerPointer> runners_;
};

}  // namespace

RunnerPointer compile_with_fixed_shapes(std::unique_ptr<Graph> graph, const RunnerOptions& options,
                                        CompileFor compile_for) {
  if (std::ranges::none_of(graph->inputs(), is_open)) {
    return compile_for(std::move(graph), options);
  }
  std::unique_ptr<Graph> source = clone(*graph);
  RunnerPointer general = compile_for(std::move(graph), options);
  OpenRefusals refusals;
  general->explain({}, refusals);
  return refusals.found ? std::make_shared<FixedShapes>(general, std::move(source), options,
                                                        compile_for, refusals.offloaded)
                        : general;
}

}  // namespace hexrun::core
