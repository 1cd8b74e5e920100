// Reads a package as a model whose graph is prebuilt.
//
// A package is held to the limits of any model. Its checksums find damage, but a blob is a program,
// which its backend trusts: load packages only from where you would take a plugin.
#pragma once

#include "loader/model.hpp"

namespace hexrun::core {

/// By its first bytes or, since those may be damaged, by its extension.
bool is_package(const std::filesystem::path& path);
bool is_package(std::span<const std::byte> bytes);

/// The first keeps the file mapped, and the second copies the bytes. A package takes no `params`.
Model read_package(const std::shared_ptr<const Registry>& registry,
                   const std::filesystem::path& path, const OptionalPath& params);
Model read_package(const std::shared_ptr<const Registry>& registry,
                   std::span<const std::byte> bytes, const OptionalPath& params);

}  // namespace hexrun::core
