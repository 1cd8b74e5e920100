#include "runners/known_devices.hpp"

#include <iomanip>
#include <sstream>

#include "os/machine_state.hpp"

namespace hexrun::core {

std::vector<DeviceInfo> known_devices(const Registry& registry, const DeviceRequest& request) {
  constexpr time_t kLifeSeconds = 3600;
  std::string key =
      text(HEXRUN_VERSION, request.precision, request.isolates_named, join(request.isolated));
  std::string state = machine_state();
  for (const Plugin& plugin : registry.plugins()) {
    key += plugin.backends.empty() ? "" : plugin.abi.name;
    state += plugin.backends.empty() ? "" : stamp_of(plugin.path);
  }
  const size_t hash = std::hash<std::string>()(state);
  const DiskCache cache(request.cache_folder, "devices");

  std::vector<DeviceInfo> devices;
  std::istringstream in(cache.find(key).value_or(""));
  size_t stored_hash = 0;
  time_t stored_at = 0;
  if (in >> stored_hash >> stored_at && stored_hash == hash &&
      std::abs(std::time(nullptr) - stored_at) < kLifeSeconds) {
    for (DeviceInfo device; in >> std::quoted(device.name) >> std::quoted(device.description) >>
                            device.flags >> device.queue_depth;) {
      devices.push_back(device);
    }
    return devices;
  }

  devices = real_devices(registry, request);
  std::ostringstream out;
  out << hash << ' ' << std::time(nullptr);
  for (const DeviceInfo& device : devices) {
    out << std::quoted(device.name) << std::quoted(device.description) << device.flags << ' '
        << device.queue_depth;
  }
  cache.keep(key, out.view());
  return devices;
}

}  // namespace hexrun::core
