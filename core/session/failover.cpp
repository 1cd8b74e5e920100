#include "session/failover.hpp"

#include "base/log.hpp"
#include "base/thread_context.hpp"
#include "ir/graph_copier.hpp"
#include "session/device_runner.hpp"

namespace hexrun::core {
namespace {

bool may_drop_requests(const Device& device) {
  return device.restarts() || device.refuses_shapes();
}

bool has_successor(const CompileOptions& options, const std::string& name) {
  return std::ranges::any_of(options.devices, [&](const Device& device) {
    return device.info.name != name && device.takes_free_nodes(options.allow_fallback);
  });
}

bool may_need_standby(const CompileOptions& options) {
  return std::ranges::any_of(options.devices, [&](const Device& device) {
    return may_drop_requests(device) && has_successor(options, device.info.name);
  });
}

auto find_device(auto& options, const std::string& name) {
  return std::ranges::find(options.devices, name,
                           [](const Device& device) { return device.info.name; });
}

/// The device that the failover's notice names. There must be one.
auto& successor(auto& options, const std::string& name) {
  return options.devices[options.devices.front().info.name == name ? 1 : 0];
}

/// Keeps the `nodes` off the device, or every node if that is empty. Those lose their pins to it.
CompileOptions standby_options(CompileOptions options, const std::string& name,
                               const std::set<std::string>& nodes) {
  successor(options, name).listed = true;  // So it needs no other notice.
  const auto lost = find_device(options, name);
  if (!nodes.empty()) {
    lost->refused_nodes = nodes;
    return options;
  }
  for (auto* pins : {&options.passes.pins.nodes, &options.passes.pins.operators}) {
    std::erase_if(*pins, [&](const auto& pin) { return lost->pinned_as.contains(pin.second); });
  }
  options.devices.erase(lost);
  return options;
}

[[noreturn]] void give_up(const DeviceLost& lost, const std::string& why) {
  throw Error(lost.status, text(lost.what(), "; ", why))
      .with_field(&ErrorFields::device, lost.device);
}

class Failover : public Runner {
 public:
  Failover(std::unique_ptr<Graph> graph, CompileOptions options, const ThreadArena& threads)
      : threads_(threads),
        source_(may_need_standby(options) ? clone(*graph) : nullptr),
        constants_(source_ && std::ranges::any_of(options.devices, &Device::restarts)
                       ? source_->hold_constants()
                       : HeldElements()),
        announced_(options.cached_shapes),
        primary_(std::move(graph), std::move(options), threads) {}

  Tensors run(const Tensors& inputs, const RunContext& context) const override {
    try {
      return primary_.run(inputs, context);
    } catch (const DeviceLost& lost) {
      if (!context.may_fail_over) {
        throw;
      }
      const auto standby = standby_for(lost, context.cancellation);
      announce(lost);
      count(lost);
      if (context.observer != nullptr) {
        context.observer->on_restart();
      }
      return standby->run(inputs, context);
    }
  }

  void explain(const Tensors& inputs, RunObserver& observer) const override {
    try {
      primary_.explain(inputs, observer);
    } catch (const DeviceLost& refusal) {
      const auto standby = standby_for(refusal, CancellationToken());
      announce(refusal);
      standby->explain(inputs, observer);
    }
    const std::lock_guard lock(history_mutex_);
    observer.on_failovers(count_, last_cause_);
  }

  void check_not_forked() const override { primary_.check_not_forked(); }

 private:
  struct Standby {
    bool serves(const std::set<std::string>& moved) const {
      return runner && (nodes.empty() || (!moved.empty() && std::ranges::includes(nodes, moved)));
    }

    std::shared_ptr<const Runner> runner;
    std::set<std::string> nodes;  ///< As for `standby_options`.
  };

  /// Each standby is a copy of the weights. So there is one for each device, which moves all that
  /// the device has ever refused, and a standby's own standby does without the device.
  std::shared_ptr<const Runner> standby_for(const DeviceLost& lost,
                                            const CancellationToken& cancellation) const {
    if (!has_successor(primary_.options(), lost.device)) {
      give_up(lost, "no other device may take over");
    }
    const bool is_standby = !find_device(primary_.options(), lost.device)->refused_nodes.empty();
    std::set<std::string> nodes = is_standby ? std::set<std::string>() : lost.refused_nodes;
    const std::lock_guard lock(mutex_);
    Standby& standby = standbys_[lost.device];
    if (!standby.serves(nodes)) {
      if (!nodes.empty()) {
        nodes.insert(standby.nodes.begin(), standby.nodes.end());
      }
      standby = compile_standby(lost, nodes, cancellation);
    }
    return standby.runner;
  }

  Standby compile_standby(const DeviceLost& lost, const std::set<std::string>& nodes,
                          const CancellationToken& cancellation) const {
    Standby standby{.nodes = nodes};
    const auto compile = [&] {
      standby.runner = compile_with_failover(
          clone(*source_), standby_options(primary_.options(), lost.device, nodes), threads_);
    };
    try {
      threads_.execute([&] { with_cancellation(cancellation, compile); });
    } catch (const Error& error) {
      cancellation.check();
      if (nodes.empty()) {
        give_up(lost, text("no other device can take over: ", error.what()));
      }
      // The device may have no room for a second copy of its other partitions.
      return compile_standby(lost, {}, cancellation);
    }
    return standby;
  }

  /// Each loss is news, but a refusal comes again with every request of its shape.
  void announce(const DeviceLost& lost) const {
    const std::string& next = successor(primary_.options(), lost.device).info.name;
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

  const ThreadArena& threads_;
  std::unique_ptr<const Graph> source_;  ///< Null if no device could take over.

  /// The source's, so that a lost device's standby needs no file. A refusal is too rare to be worth
  /// that memory, so for it the weights stay in their mapped file.
  HeldElements constants_;

  mutable ForkSafeMutex history_mutex_;
  mutable LruCache<bool> announced_;  ///< By the messages of recent refusals.
  mutable size_t count_ = 0;          ///< Of the requests that have gone to a standby.
  mutable std::string last_cause_;

  DeviceRunner primary_;
  mutable ForkSafeMutex mutex_;
  mutable std::map<std::string, Standby> standbys_;  ///< By the device that they spare.
};

}  // namespace

std::shared_ptr<const Runner> compile_with_failover(std::unique_ptr<Graph> graph,
                                                    CompileOptions options,
                                                    const ThreadArena& threads) {
  if (std::ranges::any_of(options.devices, may_drop_requests)) {
    return std::make_shared<Failover>(std::move(graph), std::move(options), threads);
  }
  return std::make_shared<DeviceRunner>(std::move(graph), std::move(options), threads);
}

}  // namespace hexrun::core
