#include "plugins/devices.hpp"

#include "hexrun/suggestion.hpp"
#include "host/boundary.hpp"
#include "host/log.hpp"

namespace hexrun::core {
namespace {

bool answers_to(const hxr_backend& backend, std::string_view name) {
  return name == backend.name || (backend.alias != nullptr && name == backend.alias);
}

const hxr_backend& find_backend(const Registry& registry, std::string_view name) {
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

/// "gpu:1" demands that device. A bare "gpu" takes the first real one, or else an emulator.
DeviceInfo choose(const hxr_backend& backend, std::string_view name) {
  std::vector<DeviceInfo> devices = enumerate(backend);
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

void open(Device& device, const std::vector<Option>& options, const DeviceRequest& request) {
  const bool has_f16 = (device.info.flags & HXR_DEVICE_HAS_F16) != 0;
  if (request.f16 && !has_f16 && device.listed) {
    notice(device.info.name, " has no fp16, so it computes in fp32");
  }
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
      .flags =
          (request.fuse ? 0 : HXR_CONFIG_NO_FUSION) | (request.f16 && has_f16 ? HXR_CONFIG_F16 : 0),
      .name = device.info.name.c_str(),
      .num_options = keys.size(),
      .option_keys = keys.data(),
      .option_values = values.data(),
      .cache = request.cache.get(),
  };
  hxr_device* handle = nullptr;
  check(device.backend->open(&config, &handle));
  device.handle.reset(handle, device.backend->close);
}

std::vector<const hxr_backend*> fallbacks(const Registry& registry) {
  std::vector<const hxr_backend*> backends = registry.backends();
  std::erase_if(backends, [](const hxr_backend* backend) { return backend->fallback_order == 0; });
  std::ranges::stable_sort(backends, {}, &hxr_backend::fallback_order);
  return backends;
}

}  // namespace

std::vector<DeviceInfo> enumerate(const hxr_backend& backend) {
  std::vector<DeviceInfo> devices;
  const hxr_device_sink collect = [](void* context, const hxr_device_info* foreign) noexcept {
    const hxr_device_info info = adopt(foreign);
    static_cast<std::vector<DeviceInfo>*>(context)->push_back({
        .name = std::string(or_empty(info.name)),
        .description = std::string(or_empty(info.description)),
        .flags = info.flags,
        .unavailable = std::string(or_empty(info.unavailable)),
    });
  };
  if (backend.enumerate(collect, &devices) != HXR_OK) {
    return {{.name = backend.name, .unavailable = take_error()}};
  }
  if (devices.empty()) {
    return {{.name = backend.name, .unavailable = "its backend found no device"}};
  }
  return devices;
}

std::vector<DeviceInfo> real_devices(const Registry& registry) {
  std::vector<DeviceInfo> devices;
  const auto add = [&](const hxr_backend* backend) {
    std::ranges::copy_if(
        enumerate(*backend), std::back_inserter(devices),
        [](const DeviceInfo& device) { return device.unavailable.empty() && !device.emulated(); });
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
  std::vector<Device> devices;
  const auto add = [&](const hxr_backend& backend, std::string_view name, bool listed) -> Device& {
    const DeviceInfo info = choose(backend, name);
    const auto same = [&](const Device& device) { return device.info.name == info.name; };
    const auto found = std::ranges::find_if(devices, same);
    return found != devices.end() ? *found : devices.emplace_back(info, &backend, listed);
  };
  for (const std::string& name : request.names) {
    add(find_backend(registry, name.substr(0, name.find(':'))), name, true);
  }
  for (const hxr_backend* backend : fallbacks(registry)) {
    if (enumerate(*backend).front().unavailable.empty()) {
      add(*backend, backend->name, devices.empty());
    }
  }
  if (devices.empty()) {
    fail(HXR_ERROR_DEVICE, "no device was named, and no plugin offers a default one");
  }
  for (const std::string& name : request.pinned) {
    const size_t before = devices.size();
    Device& device = add(find_backend(registry, name.substr(0, name.find(':'))), name, false);
    device.only_for_pins |= devices.size() > before;
    device.pinned_as.insert(name);
  }

  std::vector<const hxr_backend*> opened(devices.size());
  std::ranges::transform(devices, opened.begin(), &Device::backend);
  std::vector<Option> options;
  for (const std::string& option : request.options) {
    options.push_back(
        parse_option(option, request.has_others_options ? registry.backends() : opened));
  }
  for (Device& device : devices) {
    in_context([&] { open(device, options, request); }, "device '", device.info.name, "'");
  }
  return devices;
}

}  // namespace hexrun::core
