// Reads and writes whole files, and tells whether two paths lead to the same one.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <set>
#include <string>

namespace hexrun {

/// How many of a file's first bytes `read_file` shows before it reads the rest.
inline constexpr size_t kFileStartBytes = 64;

/// Throws HXR_ERROR_INVALID with the system's reason. The caller adds the file's name and purpose.
/// If `is_wanted` refuses the file's start, that is all that is read and returned.
std::string read_file(const std::filesystem::path& path,
                      const std::function<bool(std::string_view start)>& is_wanted = {});

/// A folder's entries, sorted, without hidden files and the ones that desktops leave.
std::set<std::filesystem::path> entries_of(const std::filesystem::path& folder);

/// Whether the path is a folder or a link to one. A path that cannot be examined is not.
bool is_folder(const std::filesystem::path& path);

/// The device and the inode, which all the names of a file or a folder share.
using FileId = std::pair<uint64_t, uint64_t>;

/// Returns nothing if the path does not exist.
std::optional<FileId> id_of(const std::filesystem::path& path);

/// Returns false if either path does not exist.
bool is_same_file(const std::filesystem::path& a, const std::filesystem::path& b);

/// The absolute path with no links and no dots, even if a link's target or a folder is yet to be
/// made. A name of an open descriptor, such as /dev/stdout, ends at /proc/PID/fd/N.
std::filesystem::path resolved(const std::filesystem::path& path);

/// Whether the path is the folder or lies under it, once both are resolved.
bool is_within(const std::filesystem::path& path, const std::filesystem::path& folder);

/// Whether the path is a pipe, a device or an open descriptor, which writing does not replace.
bool is_stream(const std::filesystem::path& path);

/// Makes the folder and those above it, if need be.
void make_folder(const std::filesystem::path& folder);

/// Writes the parts one after another. A file is replaced only once all are written, and keeps its
/// permissions; a read-only one is refused. Links and streams are written through.
void write_file(const std::filesystem::path& path, std::initializer_list<std::string_view> parts);

/// Writes a list of the files that `write_listed` writes. An earlier list goes first, so that it
/// cannot outlive the files that it names.
void write_list(const std::filesystem::path& path, std::string_view contents,
                const std::function<void()>& write_listed);

}  // namespace hexrun
