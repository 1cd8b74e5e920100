// From the names that a user gives to open devices.
#pragma once

#include "host/disk_cache.hpp"
#include "plugins/registry.hpp"

namespace hexrun::core {

struct DeviceInfo {
  std::string name;
  std::string description;
  uint32_t flags = 0;
  std::string unavailable;  ///< Empty if it can be opened.

  bool emulated() const { return (flags & HXR_DEVICE_EMULATED) != 0; }
};

/// Never empty: a backend that fails, or finds nothing, gives one unavailable device.
std::vector<DeviceInfo> enumerate(const hxr_backend& backend);

struct Device {
  DeviceInfo info;
  const hxr_backend* backend;
  bool listed;  ///< The user asked for it; the others are fallbacks.
  std::shared_ptr<hxr_device> handle;
  bool only_for_pins = false;
  std::set<std::string> pinned_as;  ///< The names by which pins mean it.
};

struct DeviceRequest {
  std::vector<std::string> names;    ///< Empty lists the first fallback.
  std::vector<std::string> options;  ///< Each "BACKEND.KEY=VALUE".
  std::set<std::string> pinned;
  bool has_others_options = false;  ///< Some may be for backends that are not opened.
  bool fuse = true;
  bool f16 = false;
  std::shared_ptr<const DiskCache> cache;  ///< Must outlive the devices.
};

/// What "auto" chooses among: the hardware that can be opened, and then the first fallback.
std::vector<DeviceInfo> real_devices(const Registry& registry);

/// The listed devices, in order, then the fallbacks, and then those that only pins name.
std::vector<Device> open_devices(const Registry& registry, const DeviceRequest& request);

}  // namespace hexrun::core
