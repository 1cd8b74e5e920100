#include "loader/devices.hpp"

#include "base/boundary.hpp"
#include "base/log.hpp"
#include "internal/suggestion.hpp"

namespace hexrun::core {
namespace {

bool answers_to(const hxr_backend& backend, std::string_view name) {
  return name == backend.name || (backend.alias != nullptr && name == backend.alias);
}

const hxr_backend& find_backend(const Registry& registry, std::string_view device) {
  const std::string_view name = device.substr(0, device.find(':'));
  std::vector<std::string> names;
  for (const hxr_backend* backend : registry.backends()) {
    if (answers_to(*backend, name)) {
      return *backend;
    }
    names.emplace_back(backend->name);
    if (backend->alias != nullptr) {
      names.emplace_back(backend->alias);
    }
  }
  fail(HXR_ERROR_DEVICE, "unknown device '", name, "'", suggestion(name, names),
       " See 'hexrun devices'.");
}

/// Reaches each backend once, and through the proxy if the request isolates it.
class Backends {
 public:
  Backends(const Registry& registry, const DeviceRequest& request)
      : registry_(registry), request_(request) {
    for (const std::string& name : request.isolated) {
      isolated_.insert(&find_backend(registry, name));
    }
  }

  /// The user has named the backend, or it is the first choice.
  void mark_named(const hxr_backend& own) {
    if (request_.isolates_named) {
      isolated_.insert(&own);
    }
  }

  const std::shared_ptr<const Backend>& reach(const hxr_backend& own) {
    constexpr uint64_t kDefaultTimeoutMs = 30'000;
    const uint64_t given = request_.isolation_timeout_ms;
    const std::optional<uint64_t> timeout_ms = given > 0 ? given : kDefaultTimeoutMs;
    std::shared_ptr<const Backend>& reached = reached_[&own];
    if (!reached) {
      reached = std::make_shared<Backend>(registry_, own,
                                          isolated_.contains(&own) ? timeout_ms : std::nullopt);
    }
    return reached;
  }

 private:
  const Registry& registry_;
  const DeviceRequest& request_;
  std::set<const hxr_backend*> isolated_;
  std::map<const hxr_backend*, std::shared_ptr<const Backend>> reached_;
};

/// "gpu:1" demands that device. A bare "gpu" takes the first real one, or else an emulator.
DeviceInfo choose(const Backend& backend, std::string_view name) {
  std::vector<DeviceInfo> devices = backend.devices();
  const size_t colon = name.find(':');
  if (colon != std::string_view::npos) {
    const std::string exact = text(backend.name, name.substr(colon));
    std::erase_if(devices, [&](const DeviceInfo& device) { return device.name != exact; });
    if (devices.empty()) {
      fail(HXR_ERROR_DEVICE, "there is no device '", name, "'. See 'hexrun devices'.");
    }
  }
  const DeviceInfo& best = *std::ranges::min_element(devices, {}, [](const DeviceInfo& device) {
    return std::pair(!device.unavailable.empty(), device.emulated());
  });
  if (!best.unavailable.empty()) {
    fail(HXR_ERROR_DEVICE, "the device '", best.name, "' is not available: ", best.unavailable);
  }
  if (best.emulated() && colon == std::string_view::npos) {
    notice("found no hardware for '", name, "', so this runs on the emulator '", best.name, "'");
  }
  return best;
}

struct Option {
  std::string backend;
  std::string key;
  std::string value;
};

Option parse_option(const std::string& option, const std::vector<const hxr_backend*>& backends) {
  const size_t dot = option.find('.');
  const size_t equals = option.find('=');
  if (equals == std::string::npos || dot > equals) {
    fail(HXR_ERROR_USAGE, "the device option '", option, "' is not BACKEND.KEY=VALUE");
  }
  for (const hxr_backend* backend : backends) {
    if (answers_to(*backend, option.substr(0, dot))) {
      return {backend->name, option.substr(dot + 1, equals - dot - 1), option.substr(equals + 1)};
    }
  }
  fail(HXR_ERROR_USAGE, "the device option '", option, "' is for none of this session's devices");
}

/// Says so if the device will not compute as the user expects. Returns whether it is to use fp16.
bool resolve_precision(Device& device, std::string_view precision) {
  const DeviceInfo& info = device.info;
  const bool uses_f16 = precision == "fp16" && (info.flags & HXR_DEVICE_HAS_F16) != 0;
  device.lacks_precision = precision == "fp32" && info.rounds_to_integers();
  if (device.lacks_precision) {
    notice(info.name, " computes in ", info.arithmetic(),
           ", so at the precision fp32 it gets no work");
  } else if (info.rounds_to_integers() && precision != info.arithmetic()) {
    notice(info.name, " computes in ", info.arithmetic(),
           ", which rounds the operands of convolutions and matmuls");
  } else if (precision == "fp16" && !uses_f16 && device.listed) {
    notice(info.name, " has no fp16, so it computes in fp32");
  }
  return uses_f16;
}

void open(Device& device, const Plugin& plugin, const std::vector<Option>& options,
          const DeviceRequest& request) {
  const bool uses_f16 = resolve_precision(device, request.precision);
  device.cache = std::make_shared<DiskCache>(
      request.cache_folder,
      text(plugin.abi.name, "\n", or_empty(plugin.abi.version), "\n", device.backend->name));
  std::vector<const char*> keys;
  std::vector<const char*> values;
  for (const Option& option : options) {
    if (option.backend == device.backend->name) {
      keys.push_back(option.key.c_str());
      values.push_back(option.value.c_str());
    }
  }
  const hxr_device_config config{
      .struct_size = sizeof config,
      .flags = (request.fuse ? 0 : HXR_CONFIG_NO_FUSION) | (uses_f16 ? HXR_CONFIG_F16 : 0),
      .name = device.info.name.c_str(),
      .num_options = keys.size(),
      .option_keys = keys.data(),
      .option_values = values.data(),
      .cache = device.cache.get(),
  };
  try {
    device.handle = device.backend->open_device(config);
  } catch (const Error& error) {
    throw device.annotate(error);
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
  Backends backends(registry, request);
  std::vector<DeviceInfo> devices;
  const auto add = [&](const hxr_backend* backend) {
    backends.mark_named(*backend);
    const auto may_serve = [&](const DeviceInfo& device) {
      return device.unavailable.empty() && !device.emulated() &&
             !(request.precision == "fp32" && device.rounds_to_integers());
    };
    std::ranges::copy_if(backends.reach(*backend)->devices(), std::back_inserter(devices),
                         may_serve);
  };
  for (const hxr_backend* backend : registry.backends()) {
    if (backend->fallback_order == 0) {
      add(backend);
    }
  }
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
  Backends backends(registry, request);
  const auto mark = [&](const std::string& name) {
    backends.mark_named(find_backend(registry, name));
  };
  std::ranges::for_each(request.names, mark);
  std::ranges::for_each(request.pinned, mark);

  std::vector<Device> devices;
  const auto add = [&](const hxr_backend& own, std::string_view name, bool listed) -> Device& {
    const std::shared_ptr<const Backend>& backend = backends.reach(own);
    const DeviceInfo info = choose(*backend, name);
    const auto same = [&](const Device& device) { return device.info.name == info.name; };
    const auto found = std::ranges::find_if(devices, same);
    return found != devices.end() ? *found : devices.emplace_back(info, backend, listed);
  };
  for (const std::string& name : request.names) {
    add(find_backend(registry, name), name, true);
  }
  for (const hxr_backend* backend : fallbacks(registry)) {
    if (devices.empty()) {
      backends.mark_named(*backend);
    }
    if (backends.reach(*backend)->devices().front().unavailable.empty()) {
      add(*backend, backend->name, devices.empty());
    }
  }
  if (devices.empty()) {
    fail(HXR_ERROR_DEVICE, "no device was named, and no plugin offers a default one");
  }
  for (const std::string& name : request.pinned) {
    const size_t before = devices.size();
    Device& device = add(find_backend(registry, name), name, false);
    device.only_for_pins |= devices.size() > before;
    device.pinned_as.insert(name);
  }

  std::vector<const hxr_backend*> opened(devices.size());
  std::ranges::transform(devices, opened.begin(),
                         [](const Device& device) { return device.backend.get(); });
  std::vector<Option> options;
  for (const std::string& option : request.options) {
    options.push_back(
        parse_option(option, request.has_others_options ? registry.backends() : opened));
  }
  for (Device& device : devices) {
    open(device, registry.plugin_of(*device.backend), options, request);
  }
  return devices;
}

}  // namespace hexrun::core
