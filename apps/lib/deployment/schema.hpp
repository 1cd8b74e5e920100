// Validates a document against `schemas/deployment.schema.json`, and takes its defaults from it.
#pragma once

#include <filesystem>

#include "lib/text/json.hpp"

namespace hexrun::deploy {

/// Throws HXR_ERROR_USAGE with the path of the key that is wrong.
void validate(const Json& deployment);

/// Adds the defaults, and makes the paths absolute. `part` is the JSON pointer to the schema of
/// what is given, such as "/definitions/before".
Json completed(Json settings, const std::filesystem::path& folder, const std::string& part = "");

/// Whether the object at `part` in the schema may have this key.
bool schema_has_key(const std::string& part, const std::string& key);

/// The `part` that describes the keys under `after.TASK`.
std::string schema_part_of_task(const std::string& task);

/// Every file and folder that a valid deployment names.
std::vector<std::string> paths_in(const Json& deployment);

}  // namespace hexrun::deploy
