#include "runners/standbys.hpp"

#include "ir/graph_copier.hpp"

namespace hexrun::core {
namespace {

auto find_device(auto& options, const std::string& name) {
  return std::ranges::find(options.devices, name, &Device::name);
}

CompileOptions with_drops(const CompileOptions& original, const Drops& drops) {
  CompileOptions options = original;
  options.holds_notices = false;
  for (const auto& [name, nodes] : drops) {
    // The failover's notice names the successor, which so needs no other.
    find_device(options, successor(original, drops, name)->info.name)->listed = true;
    const auto device = find_device(options, name);
    if (!nodes.empty()) {
      device->refused_nodes = nodes;
      continue;
    }
    for (auto* pins : {&options.passes.pins.nodes, &options.passes.pins.operators}) {
      std::erase_if(*pins, [&](const auto& pin) { return device->pinned_as.contains(pin.second); });
    }
    options.devices.erase(device);
  }
  return options;
}

}  // namespace

// The devices before it have declined its nodes, unless those are pinned to it.
const Device* successor(const CompileOptions& options, const Drops& drops,
                        const std::string& name) {
  const size_t place = find_device(options, name) - options.devices.begin();
  for (size_t step = 1; step < options.devices.size(); ++step) {
    const Device& device = options.devices[(place + step) % options.devices.size()];
    if (device.takes_free_nodes(options.allow_fallback) && !drops.contains(device.info.name)) {
      return &device;
    }
  }
  return nullptr;
}

Standbys::Standbys(const Graph& graph, const CompileOptions& options)
    : source_(clone(graph)),
      constants_(std::ranges::any_of(options.devices, &Device::restarts) ? source_->hold_constants()
                                                                         : HeldElements()) {}

std::shared_ptr<const DeviceRunner> Standbys::get(const Drops& drops, const CompileOptions& options,
                                                  const CancellationToken& cancellation) {
  std::map<std::string, bool> key;
  for (const auto& [name, nodes] : drops) {
    key[name] = nodes.empty();
  }
  const std::lock_guard lock(mutex_);
  Standby& standby = standbys_[key];
  Drops merged = standby.drops;
  for (const auto& [name, nodes] : drops) {
    merged[name].insert(nodes.begin(), nodes.end());
  }
  const auto compile = [&] {
    standby.runner = std::make_shared<DeviceRunner>(clone(*source_), with_drops(options, merged));
  };
  if (merged != standby.drops) {
    options.host->execute(cancellation, compile);
    standby.drops = merged;
  }
  return standby.runner;
}

void Standbys::clear() {
  const std::lock_guard lock(mutex_);
  standbys_.clear();
}

}  // namespace hexrun::core
