// Whole files, with errors that name them.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace hexrun::cli {

/// Throws HXR_ERROR_INVALID with the system's reason. The caller adds the file's name and purpose.
std::string read_file(const std::filesystem::path& path);

/// Writes the parts one after another. The file is replaced only once all are written.
void write_file(const std::filesystem::path& path, std::initializer_list<std::string_view> parts);

}  // namespace hexrun::cli
