#include "runners/buckets.hpp"

#include "base/log.hpp"

namespace hexrun::core {
namespace {

class Buckets : public RunnerWrapper {
 public:
  Buckets(RunnerPointer inner, std::unique_ptr<const SampleCuts> cuts, const RunnerOptions& options)
      : RunnerWrapper(std::move(inner)),
        sizes_(options.buckets),
        host_(options.compile.host),
        cuts_(std::move(cuts)) {}

  Task<Tensors> run(const Tensors& inputs, const RunContext& context) const override {
    std::optional<Batch> batch = fit_to_buckets(inputs);
    return batch ? run_parts(std::move(*batch), context) : inner_->run(inputs, context);
  }

  void explain(const Tensors& inputs, RunObserver& observer) const override {
    describe(&Runner::explain, inputs, observer);
  }

  void predict(const Tensors& inputs, RunObserver& observer) const override {
    describe(&Runner::predict, inputs, observer);
  }

 private:
  struct Batch {
    int64_t samples;  ///< Without the padding.
    int64_t total = 0;
    Shape parts;
    Tensors padded;
    SampleCuts::Axes axes;
  };

  /// Returns nothing if the inputs are to run as they are.
  std::optional<Batch> fit_to_buckets(const Tensors& inputs) const {
    Batch batch{inputs.empty() ? 0 : cuts_->common_batch(inputs)};
    if (batch.samples == 0 || sizes_.contains(batch.samples)) {
      return std::nullopt;
    }
    while (batch.total < batch.samples) {
      const auto enough = sizes_.lower_bound(batch.samples - batch.total);
      batch.total += batch.parts.emplace_back(enough != sizes_.end() ? *enough : *sizes_.rbegin());
    }
    const ScopedContext charged = host_->charge();
    batch.padded = cuts_->padded(inputs, batch.total);
    for (const int64_t part : std::set{batch.samples, batch.parts.front(), batch.parts.back()}) {
      if (part == batch.total) {
        continue;
      }
      std::optional<SampleCuts::Axes> axes = cuts_->prove(batch.padded, part);
      if (!axes) {
        if (!has_complained_.exchange(true)) {
          notice("the model may mix the samples of a batch, so one of ", batch.samples,
                 " runs whole, and not in buckets");
        }
        return std::nullopt;
      }
      batch.axes = std::move(*axes);
    }
    return batch;
  }

  /// The parts overlap only with other runs, so that a large batch takes one bucket's memory.
  Task<Tensors> run_parts(Batch batch, const RunContext& context) const {
    RunContext of_part = context;
    of_part.places = {};
    of_part.keeps_caches = false;
    std::vector<Tensors> results;
    int64_t first = 0;
    for (const int64_t size : batch.parts) {
      const Tensors part = cuts_->part_of(batch.padded, first, size);
      Tensors outputs = co_await inner_->run(part, of_part);
      const ScopedContext charged = host_->charge();
      const int64_t real = std::min(size, batch.samples - first);
      for (size_t i = 0; i < outputs.size(); ++i) {
        if (const int32_t axis = batch.axes[i]; axis != HXR_CUT_NONE) {
          outputs[i] = outputs[i].cut(axis, outputs[i].dims[axis] / size * real);
        }
      }
      results.push_back(std::move(outputs));
      first += size;
    }
    const ScopedContext charged = host_->charge();
    co_return SampleCuts::join(results, batch.axes);
  }

  void describe(decltype(&Runner::explain) method, const Tensors& inputs,
                RunObserver& observer) const {
    const std::optional<Batch> batch = fit_to_buckets(inputs);
    (*inner_.*method)(batch ? cuts_->part_of(batch->padded, 0, batch->parts[0]) : inputs, observer);
  }

  std::set<int64_t> sizes_;
  std::shared_ptr<Host> host_;
  std::unique_ptr<const SampleCuts> cuts_;
  mutable std::atomic<bool> has_complained_ = false;
};

}  // namespace

std::unique_ptr<const SampleCuts> cuts_for_buckets(const Graph& graph,
                                                   const RunnerOptions& options) {
  auto cuts =
      options.buckets.empty() ? nullptr : std::make_unique<SampleCuts>(graph, options.compile);
  if (cuts && !cuts->is_possible()) {
    fail(HXR_ERROR_USAGE, "buckets need a model whose inputs have an open first axis, and whose ",
         "shapes all follow from theirs");
  }
  return cuts;
}

RunnerPointer compile_with_buckets(std::unique_ptr<Graph> graph, const RunnerOptions& options,
                                   CompileFor compile_for) {
  std::unique_ptr<const SampleCuts> cuts = cuts_for_buckets(*graph, options);
  RunnerPointer inner = compile_for(std::move(graph), options);
  return cuts ? std::make_shared<Buckets>(inner, std::move(cuts), options) : inner;
}

}  // namespace hexrun::core
