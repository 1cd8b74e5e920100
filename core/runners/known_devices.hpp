// Remembers the real devices for an hour, while the machine seems the same. Starting every driver
// in order to list them can take longer than all the rest of a load.
#pragma once

#include "loader/devices.hpp"

namespace hexrun::core {

/// As `real_devices`.
std::vector<DeviceInfo> known_devices(const Registry& registry, const DeviceRequest& request);

}  // namespace hexrun::core
