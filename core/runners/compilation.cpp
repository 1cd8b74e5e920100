#include "runners/compilation.hpp"

#include <sstream>

#include "runners/auto_device.hpp"
#include "runners/buckets.hpp"
#include "runners/failover.hpp"
#include "runners/fixed_shapes.hpp"
#include "runners/shared_devices.hpp"
#include "runners/split_check.hpp"

namespace hexrun::core {
namespace {

using Names = std::vector<std::string>;

RunnerPointer compile_for_shapes(std::unique_ptr<Graph> graph, const RunnerOptions& options) {
  const auto is_named = [](const Device& device) { return device.listed && !device.is_fallback(); };
  return std::ranges::any_of(options.compile.devices, is_named)
             ? compile_with_fixed_shapes(std::move(graph), options, compile_with_split_check)
             : compile_with_failover(std::move(graph), options.compile);
}

RunnerPointer compile_for_list(std::unique_ptr<Graph> graph, const RunnerOptions& options) {
  return compile_with_buckets(std::move(graph), options, compile_for_shapes);
}

/// Replaces the entry "A+B" by its names, and returns those.
Names expand_group(Names& names) {
  const auto is_group = [](const std::string& name) { return name.find('+') != std::string::npos; };
  const auto entry = std::ranges::find_if(names, is_group);
  if (entry == names.end()) {
    return {};
  }
  if (std::ranges::count_if(names, is_group) > 1) {
    fail(HXR_ERROR_USAGE, "only one entry of a list of devices can be shared, but '",
         join(names, ","), "' has several");
  }
  Names group;
  std::istringstream parts(*entry + "+");
  for (std::string name; std::getline(parts >> std::ws, name, '+');) {
    if (name.empty()) {
      fail(HXR_ERROR_USAGE, "'", *entry, "' lacks a device on one side of a '+'");
    }
    group.push_back(name.substr(0, name.find_last_not_of(' ') + 1));
  }
  names.insert(names.erase(entry), group.begin(), group.end());
  return group;
}

/// The list may have passed over some of the group, and two of its names may mean one device.
SharedLists lists_for(const Names& group, const std::vector<Device>& opened) {
  const auto is_member = [&](const Device& device) {
    return std::ranges::any_of(group, [&](auto& name) { return device.listed_as.contains(name); });
  };
  SharedLists shared;
  for (const Device& member : opened) {
    if (!is_member(member) || member.lacks_precision) {
      continue;
    }
    shared.devices.push_back(member.info.name);
    Names& list = shared.lists.emplace_back();
    for (const Device& device : opened) {
      if (device.listed && (&device == &member || !is_member(device))) {
        list.push_back(device.info.name);
      }
    }
  }
  return shared;
}

/// Completes the request with the pinned devices and the members of "A+B", and returns those.
Names complete_request(RunnerOptions& options) {
  DeviceRequest& request = options.devices;
  const Pins& pins = options.compile.passes.pins;
  for (const auto* by_name : {&pins.nodes, &pins.operators}) {
    for (const auto& [name, device] : *by_name) {
      request.pinned.insert(device);
    }
  }
  return expand_group(request.names);
}

Compilation compile(std::unique_ptr<Graph> graph, RunnerOptions options) {
  const Names group = complete_request(options);
  const DeviceRequest& request = options.devices;
  if (std::ranges::count(request.names, "auto") > 0) {
    if (request.names.size() > 1) {
      fail(HXR_ERROR_USAGE, "'auto' cannot be listed with other devices");
    }
    if (!options.buckets.empty()) {
      fail(HXR_ERROR_USAGE, "'auto' takes no buckets; name the device");
    }
    return {compile_for_auto(std::move(graph), std::move(options))};
  }
  options.compile.devices = open_devices(*options.compile.registry, request);
  const SharedLists shared = lists_for(group, options.compile.devices);
  return {shared.devices.size() > 1 ? compile_for_sharing(*graph, options, shared, compile_for_list)
                                    : compile_for_list(std::move(graph), options),
          options.compile.devices.front().host_memory};
}

}  // namespace

std::vector<Device> open_devices_for(RunnerOptions options) {
  complete_request(options);
  return open_devices(*options.compile.registry, options.devices);
}

Compilation compile_runner(std::unique_ptr<Graph> graph, RunnerOptions options,
                           const CancellationToken& cancellation) {
  const std::shared_ptr<Host> host = options.compile.host;
  Compilation result;
  host->execute(cancellation, [&] { result = compile(std::move(graph), std::move(options)); });
  return result;
}

}  // namespace hexrun::core
