#include "runners/failover.hpp"

#include <atomic>
#include <utility>

#include "base/log.hpp"
#include "runners/standbys.hpp"

namespace hexrun::core {
namespace {

bool may_drop_requests(const Device& device) {
  return device.restarts() || device.refuses_shapes();
}

bool may_need_standby(const CompileOptions& options) {
  return std::ranges::any_of(options.devices, [&](const Device& device) {
    return may_drop_requests(device) && successor(options, {}, device.info.name) != nullptr;
  });
}

/// Whether a device keeps some of its partitions, of which a standby then has a second copy.
bool is_partial(const Drops& drops) {
  return std::ranges::any_of(drops, [](const auto& drop) { return !drop.second.empty(); });
}

[[noreturn]] void give_up(const DeviceLost& lost, const std::string& why) {
  throw Error(lost.status, text(lost.what(), "; ", why))
      .with_field(&ErrorFields::device, lost.device);
}

class Failover : public Runner {
 public:
  Failover(std::unique_ptr<Graph> graph, CompileOptions options, const DeviceChoices& choices)
      : standbys_(may_need_standby(options) ? std::make_unique<Standbys>(*graph, options)
                                            : nullptr),
        announced_(options.cached_shapes),
        primary_(std::move(graph), std::move(options), choices) {}

  Task<Tensors> run(const Tensors& inputs, const RunContext& context) const override {
    return context.may_fail_over ? run_with_standbys(inputs, context)
                                 : primary_.run(inputs, context);
  }

  void explain(const Tensors& inputs, RunObserver& observer) const override {
    for (Course course{&primary_};;) {
      try {
        course.runner->explain(inputs, observer);
        break;
      } catch (...) {
        fail_over(course, CancellationToken());
      }
    }
    const std::lock_guard lock(history_mutex_);
    observer.on_failovers(count_, last_cause_);
  }

  Tensors output_types() const override { return primary_.output_types(); }
  void check_not_forked() const override { primary_.check_not_forked(); }
  size_t capacity() const override { return primary_.capacity(); }

 private:
  /// How far one request has come among the standbys.
  struct Course {
    const Runner* runner;
    RunnerPointer standby;  ///< It keeps `runner`, unless that is the primary.
    Drops drops;
    std::optional<DeviceLost> lost;  ///< The latest.
  };

  /// It ends, because each drop takes more nodes off a device.
  Task<Tensors> run_with_standbys(const Tensors& inputs, const RunContext& context) const {
    for (Course course{&primary_};;) {
      try {
        co_return co_await course.runner->run(inputs, context);
      } catch (...) {
        const bool is_first = !course.lost;
        const DeviceLost& lost = fail_over(course, context.cancellation);
        if (is_first) {
          count(lost);
        }
      }
      if (context.observer != nullptr) {
        context.observer->on_restart();
      }
    }
  }

  /// Call it in a `catch`. It finds the next standby and returns why, or else throws on.
  const DeviceLost& fail_over(Course& course, const CancellationToken& cancellation) const {
    Drops& drops = course.drops;
    try {
      throw;
    } catch (const DeviceLost& lost) {
      course.lost = lost;
    } catch (const Error& error) {
      if (!course.lost || error.status() != HXR_ERROR_MEMORY || !is_partial(drops)) {
        throw;
      }
      if (!lacks_memory_.exchange(true)) {
        notice(error.what(), "; so a request that ", course.lost->device,
               " refuses leaves it altogether");
        standbys_->clear();
      }
    }
    const DeviceLost& lost = *course.lost;  // NOLINT(bugprone-unchecked-optional-access)
    drops[lost.device].insert(lost.refused_nodes.begin(), lost.refused_nodes.end());
    for (auto& [device, nodes] : drops) {
      if (lacks_memory_ || (device == lost.device && !lost.is_refusal())) {
        nodes.clear();
      }
    }
    course.standby.reset();
    try {
      course.standby = standby_for(drops, lost, cancellation);
    } catch (const Error&) {
      return fail_over(course, cancellation);
    }
    course.runner = course.standby.get();
    announce(lost, successor(primary_.options(), drops, lost.device)->info.name);
    return lost;
  }

  RunnerPointer standby_for(const Drops& drops, const DeviceLost& lost,
                            const CancellationToken& cancellation) const {
    if (successor(primary_.options(), drops, lost.device) == nullptr) {
      give_up(lost, "no other device may take over");
    }
    try {
      return standbys_->get(drops, primary_.options(), cancellation);
    } catch (const Error& error) {
      cancellation.check();
      if (error.status() == HXR_ERROR_MEMORY && is_partial(drops)) {
        throw;
      }
      give_up(lost, text("no other device can take over: ", error.what()));
    }
  }

  /// Each loss is news, but a refusal comes again with every request of its shape.
  void announce(const DeviceLost& lost, const std::string& next) const {
    if (!lost.is_refusal()) {
      notice(lost.what(), "; this request falls back to ", next);
      return;
    }
    CacheKey key;
    key.add_text(lost.what());
    bool is_new = false;
    {
      const std::lock_guard lock(history_mutex_);
      announced_.get(std::move(key), [&] { return std::make_shared<bool>(is_new = true); });
    }
    if (is_new) {
      notice(lost.what(), "; requests of this shape fall back to ", next);
    }
  }

  void count(const DeviceLost& lost) const {
    const std::lock_guard lock(history_mutex_);
    ++count_;
    last_cause_ = lost.what();
  }

  std::unique_ptr<Standbys> standbys_;              ///< Null if no device could take over.
  mutable std::atomic<bool> lacks_memory_ = false;  ///< For a second copy of a device's partitions.

  mutable ForkSafeMutex history_mutex_;
  mutable LruCache<bool> announced_;  ///< By the messages of recent refusals.
  mutable size_t count_ = 0;          ///< Of the requests that have gone to a standby.
  mutable std::string last_cause_;

  DeviceRunner primary_;
};

}  // namespace

RunnerPointer compile_with_failover(std::unique_ptr<Graph> graph, CompileOptions options,
                                    const DeviceChoices& choices) {
  if (std::ranges::any_of(options.devices, may_drop_requests)) {
    return std::make_shared<Failover>(std::move(graph), std::move(options), choices);
  }
  return std::make_shared<DeviceRunner>(std::move(graph), std::move(options), choices);
}

}  // namespace hexrun::core
