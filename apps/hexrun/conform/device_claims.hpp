// Finds the device that is to be tested, its plugin, and the operators that its backend claims.
#pragma once

#include <chrono>
#include <set>

#include "hexrun/hexrun.hpp"
#include "lib/text/json.hpp"

namespace hexrun::cli::conform {

/// The rows of `hexrun devices`. A child process lists them, since that opens every driver.
std::vector<Json> list_devices(const Runtime& runtime, std::chrono::seconds timeout);

/// The row that a session would take for this name. Throws HXR_ERROR_DEVICE if none is available.
Json find_device(std::vector<Json> rows, const std::string& name);

/// The row of `hexrun plugins` for the plugin that has this backend.
Json plugin_of(const Runtime& runtime, const Json& backend);

struct Claims {
  std::set<std::string> whole;       ///< The backend takes these operators as they are.
  std::set<std::string> composites;  ///< Any backend may take these as their lowerings.
};

Claims claims_of(const Runtime& runtime, const Json& backend);

}  // namespace hexrun::cli::conform
