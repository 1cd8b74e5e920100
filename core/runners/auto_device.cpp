#include "runners/auto_device.hpp"

#include <cmath>
#include <iomanip>
#include <sstream>

#include "base/log.hpp"
#include "ir/graph_copier.hpp"
#include "runners/failover.hpp"
#include "runners/fixed_shapes.hpp"
#include "runners/known_devices.hpp"
#include "runners/placement_trials.hpp"
#include "runners/trial.hpp"

namespace hexrun::core {
namespace {

/// Each is another copy of the weights.
constexpr size_t kCompiledPlans = 4;

/// What was fastest for inputs of about one size.
struct Choice {
  double size = 0;  ///< As `size_class_of`.
  DevicePlan plan;
  Forecast forecast;
  std::string devices;
  bool is_final = true;
  bool is_announced = false;
};

std::string encode(const std::vector<Choice>& choices) {
  std::ostringstream out;
  for (const Choice& choice : choices) {
    if (!choice.is_final) {
      continue;
    }
    out << choice.size << ' ' << std::quoted(choice.devices) << choice.forecast;
    for (const auto* names : {&choice.plan.list, &choice.plan.choices}) {
      out << names->size();
      std::ranges::for_each(*names, [&](const std::string& name) { out << std::quoted(name); });
    }
  }
  return out.str();
}

std::vector<Choice> decode(const std::string& entry) {
  std::istringstream in(entry);
  std::vector<Choice> choices;
  for (Choice choice; in >> choice.size >> std::quoted(choice.devices) >> choice.forecast;) {
    for (auto* names : {&choice.plan.list, &choice.plan.choices}) {
      size_t count = 0;
      for (in >> count; in && names->size() < count;) {
        in >> std::quoted(names->emplace_back());
      }
    }
    choices.push_back(std::exchange(choice, {}));
  }
  return choices;
}

RunnerPointer compile_plainly(std::unique_ptr<Graph> graph, const RunnerOptions& options) {
  return compile_with_failover(std::move(graph), options.compile);
}

class AutoDevice : public Runner {
 public:
  /// The last of `devices` is the CPU.
  AutoDevice(std::unique_ptr<Graph> graph, RunnerOptions options, std::vector<DeviceInfo> devices)
      : source_(std::move(graph)),
        options_(std::move(options)),
        devices_(std::move(devices)),
        cache_(options_.devices.cache_folder, "auto"),
        key_(measurement_key(*source_, options_, devices_)),
        choices_(decode(cache_.find(key_).value_or(""))) {
    const CancellationToken cancellation = this_thread_context().cancellation;
    if (!choices_.empty() && !try_to_use(choices_.back().plan, cancellation)) {
      choices_.clear();
    }
    const std::vector<DevicePlan> singles =
        choices_.empty() ? open_all() : std::vector<DevicePlan>();
    for (size_t i = 0; compiled_.empty(); ++i) {
      try_to_use(singles[i], cancellation, /*must_succeed=*/i + 1 == singles.size());
    }
  }

  Task<Tensors> run(const Tensors& inputs, const RunContext& context) const override {
    const RunnerPointer runner = runner_for(inputs, context);
    co_return co_await runner->run(inputs, context);
  }

  void explain(const Tensors& inputs, RunObserver& observer) const override {
    const std::lock_guard lock(mutex_);
    const Choice* choice = inputs.empty() ? nullptr : choice_for(inputs);
    if (choice != nullptr) {
      try_to_use(choice->plan, CancellationToken());
    } else if (choices_.empty() || !inputs.empty()) {
      notice("auto chooses at the first run of each size; this is for ",
             compiled_.front().plan.list[0]);
    }
    compiled_.front().runner->explain(inputs, observer);
  }

  void predict(const Tensors& inputs, RunObserver& observer) const override {
    if (inputs.empty()) {
      return Runner::predict(inputs, observer);
    }
    runner_for(inputs, {.cancellation = CancellationToken()})->explain(inputs, observer);
    const std::lock_guard lock(mutex_);
    observer.on_forecast(choice_for(inputs)->forecast);
  }

  Tensors output_types() const override { return latest()->output_types(); }
  void check_not_forked() const override { latest()->check_not_forked(); }

  size_t capacity() const override {
    size_t runs = options_.compile.host->num_threads();
    for (const DeviceInfo& device : devices_) {
      runs += device.waits() ? device.queue_depth : 0;
    }
    return runs;
  }

 private:
  struct Compiled {
    DevicePlan plan;
    RunnerPointer runner;
  };

  RunnerPointer latest() const {
    const std::lock_guard lock(mutex_);
    return compiled_.front().runner;
  }

  /// The nearest in size, unless that is twice as large or half as large.
  Choice* choice_for(const Tensors& inputs) const {
    constexpr double kNear = 0.99;
    const double size = size_class_of(inputs);
    const auto distance = [&](const Choice& choice) { return std::abs(choice.size - size); };
    const auto nearest = std::ranges::min_element(choices_, {}, distance);
    return nearest != choices_.end() && distance(*nearest) < kNear ? &*nearest : nullptr;
  }

  /// A stream's inputs grow, but its states should stay on their device.
  RunnerPointer runner_for(const Tensors& inputs, const RunContext& context) const {
    const std::lock_guard lock(mutex_);
    if (context.keeps_caches && has_run_) {
      return compiled_.front().runner;
    }
    Choice* choice = choice_for(inputs);
    if (choice == nullptr) {
      choose(inputs, context.cancellation);
    } else if (!try_to_use(choice->plan, context.cancellation)) {
      *choice = {.size = choice->size,
                 .plan = compiled_.front().plan,
                 .is_final = false,
                 .is_announced = true};
    } else if (!std::exchange(choice->is_announced, true)) {
      notice("auto takes ", choice->devices, ", which was the fastest when this model was timed");
    }
    has_run_ = true;
    return compiled_.front().runner;
  }

  void choose(const Tensors& inputs, const CancellationToken& cancellation) const {
    std::vector<DevicePlan> singles;
    options_.compile.host->execute(cancellation, [&] { singles = open_all(); });
    const auto compile_quietly = [&](const DevicePlan& plan) {
      return compile(plan, cancellation, /*is_quiet=*/true);
    };
    FastestPlan fastest = find_fastest_plan(singles, compile_quietly, inputs, cancellation);
    notice("auto takes ", fastest.devices, " (", fastest.times, ")");
    choices_.push_back({size_class_of(inputs), fastest.plan, fastest.forecast, fastest.devices,
                        fastest.is_final && singles.size() == devices_.size(), true});
    if (!has_run_) {
      compiled_.clear();
    }
    keep({fastest.plan, fastest.runner});
    opened_.clear();
    if (choices_.back().is_final) {
      cache_.keep(key_, encode(choices_));
    }
  }

  std::vector<Device> open(const std::vector<std::string>& names) const {
    DeviceRequest request = options_.devices;
    request.names = names;
    return open_devices(*options_.compile.registry, request);
  }

  bool opens(const std::string& name) const {
    try {
      return !open({name}).empty();
    } catch (const Error& error) {
      notice("auto leaves out ", name, ": ", error.what());
      return false;
    }
  }

  /// Returns a plan for each device that can be opened, with the CPU's first.
  std::vector<DevicePlan> open_all() const {
    std::vector<std::string> names(devices_.size());
    std::ranges::transform(devices_, names.begin(), &DeviceInfo::name);
    const std::string cpu = names.back();
    try {
      opened_ = opened_.empty() ? open(names) : opened_;
    } catch (const Error& error) {
      if (error.status() == HXR_ERROR_USAGE) {
        throw;
      }
      std::erase_if(names, [&](const std::string& name) { return name != cpu && !opens(name); });
      opened_ = open(names);
    }
    std::vector<DevicePlan> singles{{{cpu}}};
    for (const Device& device : opened_) {
      if (device.listed && device.info.name != cpu) {
        singles.push_back({{device.info.name, cpu}});
      }
    }
    return singles;
  }

  RunnerPointer compile(const DevicePlan& plan, const CancellationToken& cancellation,
                        bool is_quiet) const {
    if (const auto found = std::ranges::find(compiled_, plan, &Compiled::plan);
        found != compiled_.end()) {
      return found->runner;
    }
    RunnerOptions options = options_;
    options.compile.is_quiet = is_quiet;
    RunnerPointer runner;
    options.compile.host->execute(cancellation, [&] {
      options.compile.devices = opened_.empty() ? open(plan.list) : with_list(opened_, plan.list);
      runner = plan.choices.empty()
                   ? compile_with_fixed_shapes(clone(*source_), options, compile_plainly)
                   : compile_with_failover(clone(*source_), options.compile,
                                           {plan.choices, "auto found it fastest here"});
    });
    return runner;
  }

  void keep(const Compiled& compiled) const {
    compiled_.remove_if([&](const Compiled& other) { return other.plan == compiled.plan; });
    compiled_.push_front(compiled);
    compiled_.resize(std::min(compiled_.size(), kCompiledPlans));
  }

  /// Makes it the latest. If it cannot be compiled, that has a notice.
  bool try_to_use(const DevicePlan& plan, const CancellationToken& cancellation,
                  bool must_succeed = false) const {
    try {
      if (compiled_.empty() || compiled_.front().plan != plan) {
        keep({plan, compile(plan, cancellation, /*is_quiet=*/!compiled_.empty())});
      }
      return true;
    } catch (const Error& error) {
      const bool is_model_s = error.status() == HXR_ERROR_INVALID && compiled_.empty();
      if (must_succeed || is_model_s || error.status() == HXR_ERROR_CANCELLED) {
        throw;
      }
      notice("auto leaves out ", plan.list[0], ": ", error.what());
      return false;
    }
  }

  std::unique_ptr<const Graph> source_;  ///< Its weights stay in their mapped file.
  RunnerOptions options_;
  std::vector<DeviceInfo> devices_;
  DiskCache cache_;
  std::string key_;

  mutable ForkSafeMutex mutex_;
  mutable std::vector<Choice> choices_;   ///< The last that was made is last.
  mutable std::list<Compiled> compiled_;  ///< The last that was used is first.
  mutable std::vector<Device> opened_;    ///< All of them, from a cold load or a search to its end.
  mutable bool has_run_ = false;
};

}  // namespace

RunnerPointer compile_for_auto(std::unique_ptr<Graph> graph, RunnerOptions options) {
  const Registry& registry = *options.compile.registry;
  std::vector<DeviceInfo> devices = known_devices(registry, options.devices);
  options.devices.has_others_options = true;
  if (devices.size() > 1) {
    return std::make_shared<AutoDevice>(std::move(graph), std::move(options), std::move(devices));
  }
  notice("auto takes ", devices[0].name, ", which is the only real device");
  options.devices.names = {devices[0].name};
  options.compile.devices = open_devices(registry, options.devices);
  return compile_with_failover(std::move(graph), std::move(options.compile));
}

}  // namespace hexrun::core
