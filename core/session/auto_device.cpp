#include "session/auto_device.hpp"

#include <chrono>

#include "base/log.hpp"
#include "ir/graph_copier.hpp"

namespace hexrun::core {
namespace {

/// What decides a model's speed, short of its inputs: its operators, names and shapes.
std::string signature_of(const Graph& graph) {
  std::string signature;
  for (const Node& node : graph.nodes()) {
    signature += text(node.label());
  }
  for (const Value& value : graph.values()) {
    signature += text(value.name(), value.known);
  }
  return signature;
}

/// The best of a few whole runs, copies included. The first warms up.
int64_t microseconds_of(const Runner& runner, const Tensors& inputs,
                        const CancellationToken& cancellation) {
  using Clock = std::chrono::steady_clock;
  constexpr int kRuns = 5;
  constexpr std::chrono::seconds kTimeLimit(1);
  const RunContext context{.cancellation = cancellation, .may_fail_over = false};
  runner.run(inputs, context);
  Clock::duration best = Clock::duration::max();
  const Clock::time_point deadline = Clock::now() + kTimeLimit;
  for (int run = 0; run < kRuns && Clock::now() < deadline; ++run) {
    const Clock::time_point start = Clock::now();
    runner.run(inputs, context);
    best = std::min(best, Clock::now() - start);
  }
  return std::chrono::duration_cast<std::chrono::microseconds>(best).count();
}

/// A device's own failure leaves it out, unless no other device is left. Other failures are the
/// user's.
template <class Action>
void unless_it_fails(const std::string& name, bool is_last, const Action& action) {
  try {
    action();
  } catch (const Error& error) {
    if (is_last || error.status() == HXR_ERROR_INVALID || error.status() == HXR_ERROR_USAGE ||
        error.status() == HXR_ERROR_CANCELLED) {
      throw;
    }
    notice("auto leaves out ", name, ": ", error.what());
  } catch (const DeviceLost& lost) {
    if (is_last) {
      fail(lost.status, lost.what());
    }
    notice("auto leaves out ", name, ": ", lost.what());
  }
}

class AutoDevice : public Runner {
 public:
  AutoDevice(const Graph& graph, RunnerOptions options, CompileFor compile_for)
      : cache_(options.devices.cache_folder, "auto") {
    DeviceRequest& request = options.devices;
    key_ = text(HEXRUN_VERSION, signature_of(graph), options.threads->count(), request.fuse,
                request.precision, options.compile.allow_fallback, join(request.options),
                request.isolates_named, join(request.isolated));
    std::vector<std::string> names;
    for (const DeviceInfo& device : real_devices(*options.compile.registry, request)) {
      key_ += text(names.emplace_back(device.name), device.description);
    }
    if (const auto winner = cache_.find(key_); winner && std::ranges::count(names, *winner) > 0) {
      notice("auto takes ", *winner, ", which was the fastest when this model was timed");
      names = {*winner};
    }
    request.has_others_options = true;
    for (const std::string& name : names) {
      request.names = {name};
      unless_it_fails(name, candidates_.empty() && name == names.back(), [&] {
        candidates_.push_back({name, compile_for(clone(graph), options)});
      });
    }
    num_devices_ = names.size();
  }

  Tensors run(const Tensors& inputs, const RunContext& context) const override {
    std::unique_lock lock(mutex_);
    if (candidates_.size() > 1) {
      keep_fastest(inputs, context.cancellation);
    }
    const std::shared_ptr<const Runner> fastest = candidates_[0].runner;
    lock.unlock();
    return fastest->run(inputs, context);
  }

  void explain(const Tensors& inputs, RunObserver& observer) const override {
    std::unique_lock lock(mutex_);
    const Candidate first = candidates_[0];
    if (candidates_.size() > 1) {
      notice("auto chooses at the first run; this is for ", first.device);
    }
    lock.unlock();
    first.runner->explain(inputs, observer);
  }

  Tensors output_types() const override {
    const std::lock_guard lock(mutex_);
    return candidates_[0].runner->output_types();
  }

  void check_not_forked() const override {
    const std::lock_guard lock(mutex_);
    for (const Candidate& candidate : candidates_) {
      candidate.runner->check_not_forked();
    }
  }

 private:
  struct Candidate {
    std::string device;
    std::shared_ptr<const Runner> runner;
  };

  void keep_fastest(const Tensors& inputs, const CancellationToken& cancellation) const {
    std::multimap<int64_t, Candidate> by_time;
    for (const Candidate& candidate : candidates_) {
      unless_it_fails(candidate.device, by_time.empty() && &candidate == &candidates_.back(), [&] {
        by_time.emplace(microseconds_of(*candidate.runner, inputs, cancellation), candidate);
      });
    }
    std::vector<std::string> times;
    for (const auto& [microseconds, candidate] : by_time) {
      times.push_back(text(candidate.device, " ", microseconds, " us"));
    }
    candidates_ = {by_time.begin()->second};
    notice("auto takes ", candidates_[0].device, " (", join(times), ")");
    if (by_time.size() == num_devices_) {  // One that failed may do better next time.
      cache_.keep(key_, candidates_[0].device);
    }
  }

  DiskCache cache_;
  std::string key_;  ///< Of the winner, in the cache.
  size_t num_devices_ = 0;

  mutable ForkSafeMutex mutex_;
  mutable std::vector<Candidate> candidates_;  ///< One, once a run has decided.
};

}  // namespace

std::shared_ptr<const Runner> compile_for_fastest_device(const Graph& graph, RunnerOptions options,
                                                         CompileFor compile_for) {
  return std::make_shared<AutoDevice>(graph, std::move(options), compile_for);
}

}  // namespace hexrun::core
