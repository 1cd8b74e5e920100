#include "session/failover.hpp"

#include <atomic>

#include "base/log.hpp"
#include "base/thread_context.hpp"
#include "ir/graph_copier.hpp"
#include "session/device_runner.hpp"

namespace hexrun::core {
namespace {

/// The nodes that were pinned to the device become free.
CompileOptions without_device(CompileOptions options, const std::string& name) {
  const auto lost = std::ranges::find(options.devices, name,
                                      [](const Device& device) { return device.info.name; });
  for (auto* pins : {&options.passes.pins.nodes, &options.passes.pins.operators}) {
    std::erase_if(*pins, [&](const auto& pin) { return lost->pinned_as.contains(pin.second); });
  }
  options.devices.erase(lost);
  return options;
}

[[noreturn]] void give_up(const DeviceLost& lost, const std::string& why) {
  throw Error(HXR_ERROR_DEVICE, text(lost.what(), "; ", why))
      .with_field(&ErrorFields::device, lost.device);
}

class Failover : public Runner {
 public:
  Failover(std::unique_ptr<Graph> graph, CompileOptions options, const ThreadArena& threads)
      : threads_(threads),
        source_(clone(*graph)),
        constants_(source_->hold_constants()),
        primary_(std::move(graph), std::move(options), threads) {}

  Tensors run(const Tensors& inputs, const RunContext& context) const override {
    try {
      return primary_.run(inputs, context);
    } catch (const DeviceLost& lost) {
      if (!context.may_fail_over) {
        throw;
      }
      const Standby& standby = standby_for(lost, context.cancellation);
      ++count_;
      notice(lost.what(), "; this request falls back to ", standby.first_device);
      if (context.observer != nullptr) {
        context.observer->on_restart();
      }
      return standby.runner->run(inputs, context);
    }
  }

  void explain(const Tensors& inputs, RunObserver& observer) const override {
    primary_.explain(inputs, observer);
    observer.on_failovers(count_);
  }

  void check_not_forked() const override { primary_.check_not_forked(); }

 private:
  struct Standby {
    std::shared_ptr<const Runner> runner;
    std::string first_device;
  };

  const Standby& standby_for(const DeviceLost& lost, const CancellationToken& cancellation) const {
    const std::lock_guard lock(mutex_);
    Standby& standby = standbys_[lost.device];
    if (standby.runner) {
      return standby;
    }
    const CompileOptions options = without_device(primary_.options(), lost.device);
    const auto may_take_over = [&](const Device& device) {
      return device.takes_free_nodes(options.allow_fallback);
    };
    if (std::ranges::none_of(options.devices, may_take_over)) {
      give_up(lost, "no other device may take over");
    }
    standby.first_device = options.devices.front().info.name;
    const auto compile = [&] {
      standby.runner = compile_with_failover(clone(*source_), options, threads_);
    };
    try {
      threads_.execute([&] { with_cancellation(cancellation, compile); });
    } catch (const Error& error) {
      cancellation.check();
      give_up(lost, text("no other device can take over: ", error.what()));
    }
    return standby;
  }

  const ThreadArena& threads_;
  std::unique_ptr<const Graph> source_;
  HeldElements constants_;  ///< The source's, so that a standby needs no file.
  DeviceRunner primary_;

  mutable std::atomic<size_t> count_ = 0;  ///< Of the requests that have gone to a standby.
  mutable ForkSafeMutex mutex_;
  mutable std::map<std::string, Standby> standbys_;  ///< By the device that they lack.
};

}  // namespace

std::shared_ptr<const Runner> compile_with_failover(std::unique_ptr<Graph> graph,
                                                    CompileOptions options,
                                                    const ThreadArena& threads) {
  if (std::ranges::any_of(options.devices, &Device::restarts)) {
    return std::make_shared<Failover>(std::move(graph), std::move(options), threads);
  }
  return std::make_shared<DeviceRunner>(std::move(graph), std::move(options), threads);
}

}  // namespace hexrun::core
