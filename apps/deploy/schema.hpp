// Holds settings to `schemas/deployment.schema.json`, and completes them from it.
#pragma once

#include <filesystem>

#include "text/json.hpp"

namespace hexrun::deploy {

/// Throws HXR_ERROR_USAGE with the path of the key that is wrong.
void validate(const Json& deployment);

/// Adds the defaults, and makes the paths absolute. `part` is the place in the schema of what is
/// given, such as "/definitions/before".
Json completed(Json settings, const std::filesystem::path& folder, const std::string& part = "");

/// Every file and folder that a valid deployment names. Null names none.
std::vector<std::string> paths_in(const Json& deployment);

}  // namespace hexrun::deploy
