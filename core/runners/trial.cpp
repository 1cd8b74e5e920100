#include "runners/trial.hpp"

#include <cmath>

#include "base/boundary.hpp"
#include "base/log.hpp"
#include "os/machine_state.hpp"

namespace hexrun::core {
namespace {

/// Returns the shortest of about `wanted` runs. Brief runs are repeated for longer, so that one
/// hiccup of the machine does not spoil them all, and long ones less often.
double shortest_of(int wanted, const Runner& runner, const Tensors& inputs,
                   const RunContext& context) {
  constexpr double kLeastSeconds = 0.01;
  constexpr double kMostSeconds = 0.25;
  const TimePoint first = Clock::now();
  double shortest = HUGE_VAL;
  double spent = 0;
  for (int done = 0; spent < (done < wanted ? kMostSeconds : kLeastSeconds); ++done) {
    runner.run(inputs, context).wait();
    const double before = std::exchange(spent, seconds_in(Clock::now() - first));
    shortest = std::min(shortest, spent - before);
  }
  return shortest;
}

RunContext trial_context(const CancellationToken& cancellation) {
  return {.cancellation = cancellation, .ticket = Ticket::issue(), .may_fail_over = false};
}

/// Keeps what the runs show of the static prefix.
class Recorder : public RunObserver {
 public:
  void on_schedule(const Schedule& schedule, const Tensors& types,
                   const Timings& timings) override {
    if (!observation) {
      observation.emplace(schedule, types);
      prefix_ = &schedule;
    }
    if (&schedule == prefix_) {
      record(*observation, timings);
    }
  }

  std::optional<Observation> observation;

 private:
  void record(Observation& seen, const Timings& timings) {
    const auto lower = [](double& least, double seconds) {
      least = least > 0 ? std::min(least, seconds) : seconds;
    };
    for (size_t i = 0; i < timings.partitions.size(); ++i) {
      lower(seen.partitions[i].seconds,
            seconds_in(timings.partitions[i].end - timings.partitions[i].start));
    }
    std::map<const Partition*, size_t> ordinals;
    for (const KernelTiming& timing : timings.kernels) {
      const std::string& device = timing.partition->device->info.name;
      if (timing.nodes.empty() || seen.devices.at(device).estimate) {
        continue;
      }
      const auto [place, is_new] = places_.emplace(
          std::pair(timing.partition, ordinals[timing.partition]++), seen.kernels.size());
      if (is_new) {
        std::vector<size_t>& origins =
            seen.kernels.emplace_back(Observation::Piece{device}).origins;
        for (const Node* node : timing.nodes) {
          origins.push_back(prefix_->placement.at(node).origin);
        }
      }
      lower(seen.kernels[place->second].seconds, seconds_in(timing.duration));
    }
  }

  const Schedule* prefix_ = nullptr;
  std::map<std::pair<const Partition*, size_t>, size_t> places_;  ///< Among the kernels.
};

}  // namespace

Observation inspect_runner(const Runner& runner, const Tensors& inputs) {
  Recorder recorder;
  runner.explain(inputs, recorder);
  return std::move(recorder.observation.value());  // NOLINT(bugprone-unchecked-optional-access)
}

double time_whole_run(const Runner& runner, const Tensors& inputs,
                      const CancellationToken& cancellation) {
  constexpr int kRuns = 5;
  return shortest_of(kRuns, runner, inputs, trial_context(cancellation));
}

// An observer makes a run infer every type again, so the whole is timed without one.
Observation time_runner(const Runner& runner, const Tensors& inputs,
                        const CancellationToken& cancellation) {
  constexpr int kProfiledRuns = 3;
  RunContext context = trial_context(cancellation);
  runner.run(inputs, context).wait();
  const double seconds = time_whole_run(runner, inputs, cancellation);
  Recorder recorder;
  context.observer = &recorder;
  context.profile = true;
  shortest_of(kProfiledRuns, runner, inputs, context);
  Observation& observation = recorder.observation.value();  // NOLINT(bugprone-unchecked-*)
  observation.seconds = seconds;
  return std::move(observation);
}

Observation time_if_possible(const Runner& runner, const Tensors& inputs) {
  Observation untimed = inspect_runner(runner, inputs);
  try {
    if (!inputs.empty() && !untimed.is_emulated()) {
      constexpr uint64_t kLimitMs = 30'000;
      return time_runner(runner, inputs, CancellationToken(nullptr, nullptr, kLimitMs));
    }
  } catch (const Error& error) {
    const bool is_slow = error.status() == HXR_ERROR_CANCELLED;
    notice("there are no times, since ", is_slow ? "the runs take too long" : error.what());
  } catch (const DeviceLost& lost) {
    if (!lost.is_refusal()) {  // That has had its notice.
      notice("there are no times, since ", lost.what());
    }
  }
  return untimed;
}

void Runner::predict(const Tensors& inputs, RunObserver& observer) const {
  const Observation observation = time_if_possible(*this, inputs);
  explain(inputs, observer);
  observer.on_forecast(forecast_for({&observation, 1}, 0));
}

std::string measurement_key(const Graph& graph, const RunnerOptions& options,
                            std::span<const DeviceInfo> devices) {
  const DeviceRequest& request = options.devices;
  const CompileOptions& compile = options.compile;
  std::string key = text(HEXRUN_VERSION, " ", compile.host->num_threads(), request.fuse,
                         request.precision, compile.allow_fallback, request.isolates_named,
                         compile.passes.int8 ? compile.passes.int8->size() : 0);
  key += join(request.options) + join(request.isolated);
  for (const auto* pins : {&compile.passes.pins.nodes, &compile.passes.pins.operators}) {
    for (const auto& [name, device] : *pins) {
      key += text(" ", name, "=", device);
    }
  }
  for (const Plugin& plugin : compile.registry->plugins()) {
    key += plugin.backends.empty() ? "" : text(or_empty(plugin.abi.version), stamp_of(plugin.path));
  }
  for (const DeviceInfo& device : devices) {
    key += text(device.name, device.description);
  }
  for (const Node& node : graph.nodes()) {
    key += text(node.label());
  }
  for (const Value& value : graph.values()) {
    key += text(value.name(), value.known);
  }
  return key;
}

double size_class_of(const Tensors& inputs) {
  size_t bytes = 1;
  for (const Tensor& input : inputs) {
    bytes += input.bytes();
  }
  return std::log2(bytes);
}

}  // namespace hexrun::core
