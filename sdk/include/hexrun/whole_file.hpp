// Writes a file so that it appears whole or not at all, whoever else is writing or reading it.
#pragma once

#include <cerrno>
#include <filesystem>
#include <fstream>
#include <random>

#include "hexrun/error.hpp"

namespace hexrun {

/// Writes the parts, one after another, to a hidden draft that then takes the file's name. Only a
/// process that is killed leaves its draft behind.
[[nodiscard]] inline std::error_code write_whole_file(
    const std::filesystem::path& path, std::initializer_list<std::string_view> parts) {
  // A process's id would not do: containers that share a folder repeat each other's.
  std::random_device random;
  const std::filesystem::path draft = path.parent_path() / text(".", random(), random(), ".part");
  std::ofstream file(draft, std::ios::binary);
  for (const std::string_view part : parts) {
    file << part;
  }
  file.close();
  std::error_code failure(file ? 0 : errno, std::generic_category());
  if (file) {
    std::filesystem::rename(draft, path, failure);
  }
  if (failure) {
    std::error_code ignored;
    std::filesystem::remove(draft, ignored);
  }
  return failure;
}

}  // namespace hexrun
