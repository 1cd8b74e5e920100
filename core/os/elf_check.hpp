// Keeps a half-copied library away from the system's loader, which would map it and die of SIGBUS.
#pragma once

#include <filesystem>

namespace hexrun::core {

/// Throws unless the file is an ELF file that holds all of its segments.
void check_whole_library(const std::filesystem::path& path);

}  // namespace hexrun::core
