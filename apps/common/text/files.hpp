// Whole files, with errors that name them.
#pragma once

#include <filesystem>
#include <set>
#include <string>

namespace hexrun {

/// Throws HXR_ERROR_INVALID with the system's reason. The caller adds the file's name and purpose.
std::string read_file(const std::filesystem::path& path);

/// In order, and without the hidden files that desktops leave.
std::set<std::filesystem::path> entries_of(const std::filesystem::path& folder);

/// False if either is missing.
bool is_same_file(const std::filesystem::path& a, const std::filesystem::path& b);

/// Makes the folder and those above it, if need be.
void make_folder(const std::filesystem::path& folder);

/// Writes the parts one after another. The file is replaced only once all are written.
void write_file(const std::filesystem::path& path, std::initializer_list<std::string_view> parts);

}  // namespace hexrun
