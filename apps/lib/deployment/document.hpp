// A deployment as a JSON document, which `schemas/deployment.schema.json` describes. `config.hpp`
// turns a document into typed settings.
#pragma once

#include <filesystem>

#include "lib/text/json.hpp"

namespace hexrun::deploy {

/// Parses JSON as people save it, with comments or a byte-order mark. A repeated key is an error.
Json parse_user_json(std::string_view contents);

/// A document that has these models, and the keys that every file starts with.
Json new_document(Json models);

/// A document of one model. Each of the object's keys goes to the top level if the schema has it
/// there, and otherwise to the model.
Json single_model_document(const Json& keys);

/// Validates a document, adds its defaults, and makes its paths absolute, from `folder`. Throws
/// HXR_ERROR_USAGE with the key that is wrong.
Json checked_document(const Json& given, const std::filesystem::path& folder);

/// Reads a file, and checks it as `checked_document` does.
Json read_document(const std::filesystem::path& file);

}  // namespace hexrun::deploy
