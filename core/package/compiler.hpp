// Compiles a model as a session would, and writes the outcome as a package.
#pragma once

#include "session/settings.hpp"

namespace hexrun::core {

/// Each entry of `shapes` has a type for each of the model's ports. With none, the shapes are the
/// model's own, for one sample. Returns a report in JSON.
std::string compile_package(const Model& model, const SessionOptions& options,
                            std::vector<Tensors> shapes, const std::filesystem::path& path);

}  // namespace hexrun::core
