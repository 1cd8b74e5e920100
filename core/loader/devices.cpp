#include "loader/devices.hpp"

#include <ranges>

#include "base/boundary.hpp"
#include "base/log.hpp"
#include "loader/device_finder.hpp"

namespace hexrun::core {
namespace {

struct Option {
  std::string backend;  ///< Empty for an option of every GPU.
  std::string key;
  std::string value;
  std::string suffix;  ///< Such as ":1", for an option of one device.

  bool is_for(const Device& device) const {
    if (!suffix.empty()) {
      return backend + suffix == device.info.name;
    }
    return backend.empty() ? device.info.is_gpu() : backend == device.backend->name;
  }
};

/// Returns nothing if the option names no backend.
std::optional<Option> parse_option(const std::string& given, const Registry& registry) {
  const size_t dot = given.find('.');
  const size_t equals = given.find('=');
  if (equals == std::string::npos || dot > equals) {
    fail(HXR_ERROR_USAGE, "the device option '", given, "' is not BACKEND.KEY=VALUE");
  }
  const std::string name = given.substr(0, dot);
  Option option{"", given.substr(dot + 1, equals - dot - 1), given.substr(equals + 1)};
  if (means_best_gpu(registry, name)) {
    return option;
  }
  for (const hxr_backend* backend : registry.backends()) {
    if (const size_t colon = std::min(name.find(':'), name.size());
        answers_to(*backend, name.substr(0, colon))) {
      option.backend = backend->name;
      option.suffix = name.substr(colon);
      return option;
    }
  }
  return std::nullopt;
}

/// An option may be idle only if its device could have been used on another machine.
std::vector<Option> parse_options(const Registry& registry, const DeviceRequest& request,
                                  const std::vector<Device>& devices, const DeviceFinder& finder) {
  const auto is_in_place = [&](const Option& option) {
    return request.has_others_options ||
           finder.passed_over().contains(option.backend.empty() ? "gpu" : option.backend) ||
           std::ranges::any_of(devices, [&](const Device& one) { return option.is_for(one); });
  };
  std::vector<Option> options;
  for (const std::string& given : request.options) {
    const std::optional<Option> option = parse_option(given, registry);
    if (!option || !is_in_place(*option)) {
      fail(HXR_ERROR_USAGE, "the device option '", given,
           "' is for none of this session's devices");
    }
    options.push_back(*option);
  }
  return options;
}

/// Says so if the device will not compute as the user expects. Returns whether it is to use fp16.
bool resolve_precision(Device& device, std::string_view precision) {
  const DeviceInfo& info = device.info;
  const bool uses_f16 = precision == "fp16" && (info.flags & HXR_DEVICE_HAS_F16) != 0;
  device.has_f16_borders = info.has_f16_borders() && precision != "fp32";
  device.lacks_precision = precision == "fp32" && info.rounds_to_integers();
  if (device.lacks_precision) {
    notice(info.name, " computes in ", info.arithmetic(),
           ", so at the precision fp32 it gets no work");
  } else if (info.rounds_to_integers() && precision != info.arithmetic()) {
    notice(info.name, " computes in ", info.arithmetic(),
           ", which rounds the operands of convolutions and matmuls");
  } else if (device.has_f16_borders && precision != "fp16") {
    notice(info.name, " takes its tensors in fp16, which rounds them");
  } else if (precision == "fp16" && !uses_f16 && !device.has_f16_borders && device.listed) {
    notice(info.name, " has no fp16, so it computes in fp32");
  }
  return uses_f16;
}

Prebuilt::Target target_of(const Device& device, const Plugin& plugin, uint32_t flags) {
  const Backend& backend = *device.backend;
  std::vector<std::string> parts;
  if (plugin.abi.version != nullptr) {
    parts.push_back(text("version ", plugin.abi.version));
  }
  if (const char* own = backend.target != nullptr ? backend.target(device.handle.get()) : nullptr;
      !or_empty(own).empty()) {
    parts.emplace_back(own);
  }
  if ((flags & HXR_CONFIG_F16) != 0) {
    parts.emplace_back("fp16");
  }
  if ((flags & HXR_CONFIG_NO_FUSION) != 0) {
    parts.emplace_back("no fusion");
  }
  return {backend.name, join(parts)};
}

void open(Device& device, const Plugin& plugin, const std::vector<Option>& options,
          const DeviceRequest& request) {
  const bool uses_f16 = resolve_precision(device, request.precision);
  device.cache = std::make_shared<DiskCache>(
      request.cache_folder,
      text(plugin.abi.name, "\n", or_empty(plugin.abi.version), "\n", device.backend->name),
      request.packaged_entries);
  std::vector<const char*> keys;
  std::vector<const char*> values;
  for (const Option& option : options) {
    const auto overrides = [&](const Option& own) {
      return option.suffix.empty() && !own.suffix.empty() && own.key == option.key &&
             own.is_for(device);
    };
    if (option.is_for(device) && std::ranges::none_of(options, overrides)) {
      keys.push_back(option.key.c_str());
      values.push_back(option.value.c_str());
    }
  }
  const hxr_device_config config{
      .struct_size = sizeof config,
      .flags = (request.fuse ? 0 : HXR_CONFIG_NO_FUSION) | (uses_f16 ? HXR_CONFIG_F16 : 0) |
               (device.is_absent() ? HXR_CONFIG_COMPILE_ONLY : 0),
      .name = device.info.name.c_str(),
      .num_options = keys.size(),
      .option_keys = keys.data(),
      .option_values = values.data(),
      .cache = device.cache.get(),
  };
  device.queue = std::make_shared<RunQueue>(device.info.queue_depth);
  try {
    device.handle = device.backend->open_device(config, device.cache);
  } catch (const Error& error) {
    throw device.annotate(error);
  }
  device.target = target_of(device, plugin, config.flags);
  if (device.backend->allocate != nullptr && !device.is_absent()) {
    device.host_memory = std::make_shared<HostMemory>(device.backend, device.handle);
  }
}

std::vector<const hxr_backend*> fallbacks(const Registry& registry) {
  std::vector<const hxr_backend*> backends = registry.backends();
  std::erase_if(backends, [](const hxr_backend* backend) { return backend->fallback_order == 0; });
  std::ranges::stable_sort(backends, {}, &hxr_backend::fallback_order);
  return backends;
}

}  // namespace

Error Device::annotate(const Error& error) const {
  const std::set<hxr_status> not_its_fault{HXR_ERROR_USAGE, HXR_ERROR_INVALID, HXR_ERROR_MEMORY,
                                           HXR_ERROR_CANCELLED};
  const std::string plugin = not_its_fault.contains(error.status())
                                 ? ""
                                 : text(" (plugin '", backend->file().string(), "')");
  return error.with_message(text("device '", info.name, "': ", error.what(), plugin))
      .with_field(&ErrorFields::device, info.name);
}

std::vector<DeviceInfo> real_devices(const Registry& registry, const DeviceRequest& request) {
  DeviceRequest unnamed = request;
  unnamed.names.clear();  // It has only "auto".
  DeviceFinder finder(registry, unnamed);
  std::vector<DeviceInfo> devices;
  const auto add = [&](const hxr_backend* backend) {
    finder.mark_named(*backend);
    const auto may_serve = [&](const DeviceInfo& device) {
      return device.unavailable.empty() && !device.emulated() &&
             !(request.precision == "fp32" && device.rounds_to_integers());
    };
    std::ranges::copy_if(finder.reach(*backend)->devices(), std::back_inserter(devices), may_serve);
  };
  for (const hxr_backend* backend : registry.backends()) {
    if (backend->fallback_order == 0) {
      add(backend);
    }
  }
  std::ranges::stable_sort(devices, std::greater(), &DeviceInfo::gflops);
  const size_t accelerators = devices.size();
  for (const hxr_backend* backend : fallbacks(registry)) {
    if (devices.size() == accelerators) {
      add(backend);
    }
  }
  if (devices.empty()) {
    fail(HXR_ERROR_DEVICE, "'auto' found no device. See 'hexrun devices'.");
  }
  return devices;
}

std::vector<Device> open_devices(const Registry& registry, const DeviceRequest& request) {
  DeviceFinder finder(registry, request);
  std::vector<Device> devices;
  const auto add = [&](std::string_view name, bool listed) -> Device& {
    const FoundDevice meant = finder.find(name);
    const auto same = [&](const Device& device) { return device.info.name == meant.info.name; };
    const auto found = std::ranges::find_if(devices, same);
    return found != devices.end() ? *found
                                  : devices.emplace_back(meant.info, meant.backend, listed);
  };
  for (const std::string& name : finder.names_worth_using()) {
    add(name, true).listed_as.insert(name);
  }
  for (const hxr_backend* backend : fallbacks(registry)) {
    if (devices.empty()) {
      finder.mark_named(*backend);
    }
    if (finder.reach(*backend)->devices().front().unavailable.empty()) {
      add(backend->name, devices.empty());
    }
  }
  if (devices.empty()) {
    fail(HXR_ERROR_DEVICE, "no device was named, and no plugin offers a default one");
  }
  for (const std::string& name : request.pinned) {
    const size_t before = devices.size();
    Device& device = add(name, false);
    device.only_for_pins |= devices.size() > before;
    device.pinned_as.insert(name);
  }

  const std::vector<Option> options = parse_options(registry, request, devices, finder);
  for (Device& device : devices) {
    open(device, registry.plugin_of(*device.backend), options, request);
  }
  return devices;
}

std::vector<Device> with_list(const std::vector<Device>& opened,
                              const std::vector<std::string>& names) {
  std::multimap<std::pair<size_t, uint32_t>, Device> in_order;
  for (Device device : opened) {
    const size_t place = std::ranges::find(names, device.info.name) - names.begin();
    device.listed = place < names.size();
    device.only_for_pins = !device.listed && !device.is_fallback();
    if (!device.only_for_pins || !device.pinned_as.empty()) {
      const uint32_t rank = device.only_for_pins ? UINT32_MAX : device.backend->fallback_order;
      in_order.emplace(std::pair(place, rank), device);
    }
  }
  const auto devices = in_order | std::views::values;
  return {devices.begin(), devices.end()};
}

}  // namespace hexrun::core
