// A deployment's file, and the options of the public API that it stands for.
#pragma once

#include "hexrun/hexrun.hpp"
#include "text/json.hpp"

namespace hexrun::deploy {

/// A deployment of these models, as a file would start.
Json new_config(Json models);

/// Valid, with its defaults and with absolute paths. Throws HXR_ERROR_USAGE.
Json read_config(const std::filesystem::path& file);

/// The same, for one that is in memory.
Json checked_config(const Json& given, const std::filesystem::path& folder);

/// Whether it turns pictures into answers, and not only tensors into tensors.
bool has_processing(const Json& config);

/// Empty if the model chooses none, and so takes each device's own arithmetic.
std::string precision_of(const Json& model);

RuntimeOptions runtime_options(const Json& config);
ModelOptions model_options(const Json& model);
SessionOptions session_options(const Json& config, const Json& model);

/// For the operators of processing.
SessionOptions processing_options(const Json& config);

/// JSON as people save it: with comments or a byte-order mark. A repeated key is an error.
Json parse_settings(std::string_view contents);

}  // namespace hexrun::deploy
