// Tells cheaply whether the devices that drivers would find may have changed.
#pragma once

#include <filesystem>
#include <string>

namespace hexrun::core {

/// Differs after a boot, after a library is installed, after a device is plugged in, and under
/// another user or environment. It may hold secrets, so store only a hash of it.
std::string machine_state();

/// Differs once the file has been written to or replaced.
std::string stamp_of(const std::filesystem::path& file);

}  // namespace hexrun::core
