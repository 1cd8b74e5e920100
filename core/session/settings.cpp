#include "session/settings.hpp"

#include "base/log.hpp"

namespace hexrun::core {
namespace {

constexpr size_t kDefaultCachedShapes = 16;

/// A name that the model writes several times does not say which tensor its range is of.
Ranges usable_ranges(const Graph& graph, Ranges ranges) {
  std::map<std::string_view, int> counts;
  std::ranges::for_each(graph.values(), [&](const Value& value) { ++counts[value.name()]; });
  for (const auto& [name, range] : ranges) {
    if (name.empty() || counts[name] == 0) {
      fail(HXR_ERROR_USAGE, "the model has no tensor '", name,
           "', so the calibration is for another model");
    }
  }
  std::erase_if(ranges, [&](const auto& entry) { return counts.at(entry.first) > 1; });
  return ranges;
}

/// The package's choice of devices comes with its options and its pins, or not at all.
void inherit_devices(const PackageSettings& package, RunnerOptions& options) {
  DeviceRequest& request = options.devices;
  if (request.names.empty() || request.names == package.devices) {
    request.names = package.devices;
    Pins& pins = options.compile.passes.pins;
    pins.nodes.insert(package.node_pins.begin(), package.node_pins.end());
    pins.operators.insert(package.operator_pins.begin(), package.operator_pins.end());
    for (const std::string& option : package.device_options) {
      const auto has_same_key = [key = option.substr(0, option.find('=') + 1)](auto& given) {
        return given.starts_with(key);
      };
      if (std::ranges::none_of(request.options, has_same_key)) {
        request.options.push_back(option);
      }
    }
  }
  request.packaged_entries = package.cache;
}

void inherit_precision(const PackageSettings& package, RunnerOptions& options, Graph& graph) {
  std::string& precision = options.devices.precision;
  std::optional<Ranges>& int8 = options.compile.passes.int8;
  if (package.precision == "int8") {
    if (!precision.empty() && precision != "int8") {
      fail(HXR_ERROR_USAGE, "the package is quantised to int8, so it cannot run in ", precision,
           "; compile the model again");
    }
    if (int8 && !int8->empty()) {
      notice("the package is quantised already, so the calibration is not used");
    }
    int8 = package.ranges;
  } else if (int8) {
    notice("the package is not quantised, so it is compiled again for int8");
    graph.prebuilt.reset();
  }
  precision = precision.empty() ? package.precision : precision;
}

}  // namespace

RunnerOptions settle_options(const Model& model, const SessionOptions& options, Graph& graph) {
  options.passes.pins.check(*model.graph);
  RunnerOptions settled{
      .devices = options.devices,
      .compile = {.registry = model.registry,
                  .passes = options.passes,
                  .allow_fallback = options.allow_fallback,
                  .cached_shapes =
                      options.cached_shapes > 0 ? options.cached_shapes : kDefaultCachedShapes,
                  .host = std::make_shared<Host>(options.threads, options.memory_limit)},
      .buckets = options.buckets};
  std::optional<Ranges>& int8 = settled.compile.passes.int8;
  if (int8 && (!model.package || model.package->precision != "int8")) {
    int8 = usable_ranges(*model.graph, *int8);
  }
  std::vector<std::string>& names = settled.devices.names;
  if (names == std::vector<std::string>{"default"}) {
    names = model.package ? std::vector<std::string>() : std::vector<std::string>{"cpu"};
  }
  if (const std::optional<PackageSettings>& package = model.package) {
    inherit_devices(*package, settled);
    inherit_precision(*package, settled, graph);
    settled.devices.fuse = settled.compile.passes.optimize &= package->optimize;
    if (settled.buckets.empty() && std::ranges::count(names, "auto") == 0) {
      settled.buckets = {package->buckets.begin(), package->buckets.end()};
    }
  }
  // The graphs for fixed shapes lack the fetched tensors.
  if (graph.prebuilt && !options.fetches.empty()) {
    auto general = std::make_shared<Prebuilt>(*graph.prebuilt);
    general->fixed.clear();
    graph.prebuilt = general;
  }
  return settled;
}

}  // namespace hexrun::core
