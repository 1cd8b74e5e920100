#include "runners/split_check.hpp"

#include <cmath>
#include <sstream>

#include "base/log.hpp"
#include "ir/graph_copier.hpp"
#include "runners/failover.hpp"
#include "runners/trial.hpp"

namespace hexrun::core {
namespace {

/// Less than this may be noise.
constexpr double kClearLoss = 1.1;

void announce_loss(const Forecast& forecast) {
  if (forecast.on_cpu_alone == 0 || forecast.seconds < kClearLoss * forecast.on_cpu_alone) {
    return;
  }
  std::string cause;
  if (!forecast.gains.empty()) {
    const Forecast::Gain& worst = forecast.gains[0];
    cause = text(", where ", worst.device, " declines ", worst.op);
  }
  notice("this split takes about ", time_text(forecast.seconds), ", and the CPU alone ",
         time_text(forecast.on_cpu_alone), ": the model is cut into ", forecast.partitions.size(),
         " partitions", cause, "; try the device 'auto'");
}

class SplitCheck : public RunnerWrapper {
 public:
  SplitCheck(RunnerPointer inner, std::unique_ptr<Graph> source, const RunnerOptions& options)
      : RunnerWrapper(std::move(inner)),
        options_(options.compile),
        cache_(options.devices.cache_folder, "forecasts") {
    std::vector<DeviceInfo> devices;
    std::ranges::transform(options_.devices, std::back_inserter(devices), &Device::info);
    key_ = measurement_key(*source, options, devices);
    if (const Observation seen = inspect_runner(*inner_, {});
        seen.is_split() && !seen.is_emulated() && !source->prebuilt) {
      source_ = std::move(source);
      is_due_ = true;
    }
  }

  Task<Tensors> run(const Tensors& inputs, const RunContext& context) const override {
    return is_due_ && context.may_fail_over && !context.keeps_caches ? run_first(inputs, context)
                                                                     : inner_->run(inputs, context);
  }

  void predict(const Tensors& inputs, RunObserver& observer) const override {
    const std::lock_guard lock(mutex_);
    std::optional<Forecast> forecast = remembered(inputs);
    if (!forecast) {
      forecast = measure(time_if_possible(*inner_, inputs), inputs, CancellationToken());
    }
    explain(inputs, observer);
    observer.on_forecast(*forecast);
    announce_loss(*forecast);
  }

 private:
  /// The check comes second, so that a request that is wrong does not use it up. Other runs wait,
  /// since they would disturb the times.
  Task<Tensors> run_first(const Tensors& inputs, const RunContext& context) const {
    Tensors outputs = co_await inner_->run(inputs, context);
    const std::lock_guard lock(mutex_);
    if (is_due_) {
      check(inputs, context.cancellation);
      source_.reset();
      is_due_ = false;
    }
    co_return outputs;
  }

  /// Advice is not worth a missed deadline, a lack of memory or a failed run.
  void check(const Tensors& inputs, const CancellationToken& cancellation) const {
    std::optional<Forecast> forecast = remembered(inputs);
    if (!forecast && !cancellation.has_deadline() && !options_.host->has_memory_limit()) {
      try {
        forecast = measure(time_runner(*inner_, inputs, cancellation), inputs, cancellation);
      } catch (const std::runtime_error&) {
        cancellation.check();
      }
    }
    if (forecast) {
      announce_loss(*forecast);
    }
  }

  std::string key_for(const Tensors& inputs) const {
    return text(key_, " ", std::lround(size_class_of(inputs)));
  }

  std::optional<Forecast> remembered(const Tensors& inputs) const {
    std::istringstream entry(cache_.find(key_for(inputs)).value_or(""));
    Forecast forecast;
    return entry >> forecast ? std::optional(forecast) : std::nullopt;
  }

  /// Returns nothing if the fallbacks cannot run the model by themselves.
  std::optional<Observation> time_on_cpu(const Tensors& inputs,
                                         const CancellationToken& cancellation) const {
    CompileOptions options = options_;
    options.passes.pins = {};
    options.allow_fallback = options.is_quiet = true;
    options.devices = with_list(options.devices, {});
    try {
      RunnerPointer runner;
      options.host->execute(cancellation,
                            [&] { runner = compile_with_failover(clone(*source_), options); });
      return time_runner(*runner, inputs, cancellation);
    } catch (const Error&) {
      cancellation.check();
      return std::nullopt;
    }
  }

  Forecast measure(Observation own, const Tensors& inputs,
                   const CancellationToken& cancellation) const {
    const bool is_timed = own.seconds > 0;
    const bool is_whole = !own.is_split() || source_ != nullptr;
    std::vector<Observation> observations;
    if (auto alone = is_timed && source_ ? time_on_cpu(inputs, cancellation) : std::nullopt) {
      observations.push_back(std::move(*alone));
    }
    observations.push_back(std::move(own));
    Forecast forecast = forecast_for(observations, observations.size() - 1);
    forecast.on_cpu_alone = observations.size() > 1 ? observations[0].seconds : 0;
    if (is_timed && is_whole) {
      std::ostringstream entry;
      entry << forecast;
      cache_.keep(key_for(inputs), entry.view());
    }
    return forecast;
  }

  CompileOptions options_;
  DiskCache cache_;
  std::string key_;

  mutable ForkSafeMutex mutex_;
  mutable std::atomic<bool> is_due_ = false;
  mutable std::unique_ptr<const Graph> source_;  ///< Kept only while the check is due.
};

}  // namespace

RunnerPointer compile_with_split_check(std::unique_ptr<Graph> graph, const RunnerOptions& options) {
  std::unique_ptr<Graph> source = clone(*graph);
  return std::make_shared<SplitCheck>(compile_with_failover(std::move(graph), options.compile),
                                      std::move(source), options);
}

}  // namespace hexrun::core
