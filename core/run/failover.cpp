#include "run/failover.hpp"

#include "graph/extract.hpp"
#include "host/log.hpp"
#include "report/trace.hpp"

namespace hexrun::core {
namespace {

/// The nodes that were pinned to the device become free.
CompileOptions without(CompileOptions options, const std::string& name) {
  const auto lost = std::ranges::find(options.devices, name,
                                      [](const Device& device) { return device.info.name; });
  for (auto* pins : {&options.pins.nodes, &options.pins.operators}) {
    std::erase_if(*pins, [&](const auto& pin) { return lost->pinned_as.contains(pin.second); });
  }
  options.devices.erase(lost);
  return options;
}

}  // namespace

Failover::Failover(std::unique_ptr<Graph> graph, CompileOptions options)
    : options_(std::move(options)),
      source_(std::ranges::any_of(options_.devices, &Device::restarts) ? clone(*graph) : nullptr),
      constants_(source_ ? source_->hold_constants() : HeldElements()),
      executable_(std::move(graph), options_) {}

void Failover::check_not_forked() const {
  for (const Device& device : options_.devices) {
    if (origin_.is_inherited() && device.info.has_driver()) {
      fail(HXR_ERROR_DEVICE, "device '", device.info.name, "': ", kDriverWasForked);
    }
  }
}

Tensors Failover::run(const Tensors& inputs, const RunContext& context) const {
  try {
    return executable_.run(inputs, context);
  } catch (const DeviceLost& lost) {
    const Failover& standby = *context.stop.heed([&] { return &standby_for(lost); });
    ++count_;
    notice(lost.what(), "; this request falls back to ", standby.first_device());
    if (context.trace != nullptr) {
      context.trace->clear();
    }
    return standby.run(inputs, context);
  }
}

const Failover& Failover::standby_for(const DeviceLost& lost) const {
  const std::lock_guard lock(mutex_);
  std::unique_ptr<const Failover>& standby = standbys_[lost.device];
  if (!standby) {
    CompileOptions options = without(options_, lost.device);
    const auto may_take_over = [&](const Device& device) {
      return device.listed || (options.allow_fallback && !device.only_for_pins);
    };
    if (std::ranges::none_of(options.devices, may_take_over)) {
      fail(HXR_ERROR_DEVICE, lost.what(), "; no other device may take over");
    }
    try {
      standby = std::make_unique<Failover>(clone(*source_), std::move(options));
    } catch (const Error& error) {
      Stop::current().check();
      fail(HXR_ERROR_DEVICE, lost.what(), "; no other device can take over: ", error.what());
    }
  }
  return *standby;
}

}  // namespace hexrun::core
