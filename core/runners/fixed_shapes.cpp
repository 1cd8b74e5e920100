#include "runners/fixed_shapes.hpp"

#include "base/cache_key.hpp"
#include "base/log.hpp"
#include "ir/graph_copier.hpp"
#include "runners/device_runner.hpp"

namespace hexrun::core {
namespace {

/// Each is another copy of the weights. Every bucket may have this many.
constexpr size_t kMostShapes = 4;

CacheKey key_of_shapes(const Tensors& inputs) {
  CacheKey key;
  std::ranges::for_each(inputs, [&](const Tensor& input) { key.add_shape(input); });
  return key;
}

/// Calls `visit` with the placement of the runner's static prefix.
void visit_placement(const Runner& runner, const std::function<void(const Placement&)>& visit) {
  struct Visitor : RunObserver {
    void on_schedule(const Schedule& schedule, const Tensors& /*types*/,
                     const Timings& /*timings*/) override {
      if (pending != nullptr) {
        (*std::exchange(pending, nullptr))(schedule.placement);
      }
    }

    const std::function<void(const Placement&)>* pending = nullptr;
  } visitor;
  visitor.pending = &visit;
  runner.explain({}, visitor);
}

/// Whether some shapes may keep all of the graph on the listed devices. If only the batch is open,
/// one sample shows that.
bool may_fit_when_fixed(const Graph& graph, const CompileOptions& options) {
  if (!survey_of(graph, {}, options).has_open_refusal) {
    return false;
  }
  Tensors types = graph.input_types();
  for (Tensor& type : types) {
    type = type.rank > 0 && !is_known(type.dims[0]) ? type.with_extent(0, 1) : type;
  }
  try {
    return !std::ranges::all_of(types, &Tensor::has_shape) ||
           survey_of(graph, types, options).fallbacks == 0;
  } catch (const Error& error) {
    return error.status() == HXR_ERROR_INVALID;  // The model needs some other batch.
  }
}

class FixedShapes : public Runner {
 public:
  /// `general` is null if it is yet to be compiled. Otherwise its fallbacks are yet to be
  /// announced.
  FixedShapes(RunnerPointer general, std::unique_ptr<Graph> source, RunnerOptions options,
              CompileFor compile_for)
      : options_(std::move(options)),
        compile_for_(compile_for),
        shapes_left_(kMostShapes * std::max<size_t>(options_.buckets.size(), 1)),
        general_(std::move(general)),
        source_(std::move(source)) {
    if (general_) {
      output_types_ = general_->output_types();
      owes_notice_ = true;
    } else {
      const std::unique_ptr<Graph> lowered = clone(*source_);
      lower_and_optimize(*lowered, *options_.compile.registry, options_.compile.passes);
      output_types_ = lowered->output_types();
    }
    if (source_->prebuilt) {
      for (const auto& fixed : source_->prebuilt->fixed) {
        add_runner(clone(*fixed));
      }
    }
  }

  Task<Tensors> run(const Tensors& inputs, const RunContext& context) const override {
    return runner_for(inputs, context).run(inputs, context);
  }

  void explain(const Tensors& inputs, RunObserver& observer) const override {
    runner_for(inputs, {CancellationToken()}).explain(inputs, observer);
  }

  void predict(const Tensors& inputs, RunObserver& observer) const override {
    runner_for(inputs, {CancellationToken()}).predict(inputs, observer);
  }

  Tensors output_types() const override { return output_types_; }
  void check_not_forked() const override { core::check_not_forked(options_.compile, origin_); }
  size_t capacity() const override { return capacity_of(options_.compile); }

 private:
  /// With no inputs, it is the runner that was made last.
  const Runner& runner_for(const Tensors& inputs, const RunContext& context) const {
    const CacheKey key = key_of_shapes(inputs);
    const std::lock_guard lock(mutex_);
    if (inputs.empty() && latest_ != nullptr) {
      return *latest_;
    }
    if (!inputs.empty() && !runners_.contains(key) && shapes_left_ > 0 &&
        is_worth_trying(key, context)) {
      try_shapes(inputs, context.cancellation);
    }
    const auto found = runners_.find(key);
    return found != runners_.end() ? *found->second : general(context.cancellation);
  }

  /// A stream whose states grow has new shapes at every step, so its shapes must first repeat.
  bool is_worth_trying(const CacheKey& key, const RunContext& context) const {
    return !context.keeps_caches || !general_ || std::exchange(last_step_, key) == key;
  }

  const Runner& general(const CancellationToken& cancellation) const {
    if (!general_) {
      options_.compile.host->execute(cancellation,
                                     [&] { general_ = compile_for_(clone(*source_), options_); });
    }
    if (std::exchange(owes_notice_, false)) {
      visit_placement(*general_, announce_fallbacks);
    }
    if (shapes_left_ == 0) {
      source_.reset();
    }
    return *general_;
  }

  void try_shapes(const Tensors& inputs, const CancellationToken& cancellation) const {
    Tensors types(inputs.size());
    std::ranges::transform(inputs, types.begin(), &Tensor::type);
    try {
      options_.compile.host->execute(cancellation, [&] { compile_if_it_gains(types); });
    } catch (const Error& error) {
      if (error.status() == HXR_ERROR_CANCELLED || !general_) {
        throw;
      }
      // If the shapes are wrong, the run will say so.
      if (error.status() != HXR_ERROR_INVALID) {
        notice("cannot compile the model for fixed shapes: ", error.what());
        shapes_left_ = 0;
      }
    }
  }

  void compile_if_it_gains(const Tensors& types) const {
    if (!offloaded_) {
      offloaded_ = survey_of(*source_, {}, options_.compile).offloaded;
    }
    const size_t offloaded = survey_of(*source_, types, options_.compile).offloaded;
    if (offloaded <= *offloaded_) {
      shapes_left_ = has_gained_ || !general_ ? shapes_left_ : 0;
      return;
    }
    add_runner(clone(*source_, types));
    has_gained_ = true;
    notice("the listed devices take ", offloaded - *offloaded_,
           " more nodes at fixed shapes, so the model is compiled for ", join(types),
           --shapes_left_ == 0 ? "; any further shapes run as it was placed at load" : "");
  }

  void add_runner(std::unique_ptr<Graph> graph) const {
    const CacheKey key = key_of_shapes(graph->input_types());
    RunnerPointer runner = compile_for_(std::move(graph), options_);
    latest_ = runners_.emplace(key, std::move(runner)).first->second.get();
  }

  RunnerOptions options_;
  CompileFor compile_for_;
  Tensors output_types_;
  ProcessOrigin origin_;

  mutable ForkSafeMutex mutex_;
  mutable size_t shapes_left_;
  mutable RunnerPointer general_;
  mutable bool owes_notice_ = false;
  mutable std::optional<size_t> offloaded_;  ///< With open extents.
  mutable bool has_gained_ = false;
  mutable CacheKey last_step_;
  mutable std::unique_ptr<const Graph> source_;  ///< Null once nothing more is to be compiled.
  mutable std::map<CacheKey, RunnerPointer> runners_;
  mutable const Runner* latest_ = nullptr;
};

}  // namespace

Survey survey_of(const Graph& graph, const Tensors& types, const CompileOptions& options) {
  const SplitGraph split = run_passes(clone(graph, types), *options.registry, options.passes, 0);
  return {*split.prefix, options.rules()};
}

RunnerPointer compile_with_fixed_shapes(std::unique_ptr<Graph> graph, const RunnerOptions& options,
                                        CompileFor compile_for) {
  if (std::ranges::all_of(graph->input_types(), &Tensor::has_shape)) {
    return compile_for(std::move(graph), options);
  }
  if (graph->prebuilt && !graph->prebuilt->fixed.empty()) {
    return std::make_shared<FixedShapes>(nullptr, std::move(graph), options, compile_for);
  }
  RunnerOptions holding = options;
  holding.compile.holds_notices = true;
  RunnerPointer general;
  try {
    general = compile_for(clone(*graph), holding);
  } catch (const Error& error) {
    if (error.status() != HXR_ERROR_UNSUPPORTED || options.compile.allow_fallback ||
        !may_fit_when_fixed(*graph, options.compile)) {
      throw;
    }
    return std::make_shared<FixedShapes>(nullptr, std::move(graph), options, compile_for);
  }
  // A package's placement has no refusals, so its devices must be asked again.
  bool may_gain = graph->prebuilt && survey_of(*graph, {}, options.compile).has_open_refusal;
  visit_placement(*general, [&](const Placement& placement) {
    may_gain = may_gain || Survey(placement).has_open_refusal;
    if (!may_gain && !options.compile.is_quiet) {
      announce_fallbacks(placement);
    }
  });
  return may_gain ? std::make_shared<FixedShapes>(general, std::move(graph), options, compile_for)
                  : general;
}

}  // namespace hexrun::core
