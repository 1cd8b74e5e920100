#include "lib/io/files.hpp"

#include <cstdio>
#include <deque>
#include <memory>

#include "internal/whole_file.hpp"
#include "lib/text/parsing.hpp"

namespace hexrun {
namespace {

namespace fs = std::filesystem;

constexpr int kMostLinks = 40;  ///< As many as Linux follows in one path.

using OpenFile = std::unique_ptr<std::FILE, decltype([](std::FILE* file) { std::fclose(file); })>;

/// Appends up to `count` bytes to `contents`, and returns whether the file may hold more.
bool read_more(std::FILE* file, size_t count, std::string& contents) {
  const size_t start = contents.size();
  contents.resize(start + count);
  const size_t found = std::fread(&contents[start], 1, count, file);
  require(std::ferror(file) == 0, last_system_error().message());
  contents.resize(start + found);
  return found == count;
}

/// Whether a resolved path is /proc/PID/fd/N for one of our own open descriptors.
bool names_descriptor(const fs::path& path) {
  std::error_code no_proc;
  static const fs::path descriptors = fs::canonical("/proc/self/fd", no_proc);
  return path.parent_path() == descriptors && fs::is_symlink(path, no_proc);
}

void check_written(const fs::path& path, std::error_code failure) {
  usage_if(!!failure, "cannot write '", path.string(), "': ", failure.message());
}

/// A descriptor is not opened again, which would lose its position, and what `>>` has kept.
std::error_code write_stream(const fs::path& path, std::initializer_list<std::string_view> parts) {
  if (const fs::path target = resolved(path); names_descriptor(target)) {
    return write_parts(parse_number<int>(target.filename().string()), parts);
  }
  const OpenFile file(std::fopen(path.c_str(), "we"));
  return file ? write_parts(fileno(file.get()), parts) : last_system_error();
}

/// The name to which a temporary file is renamed. Renaming needs only the folder's permission, so
/// this function checks the file's own.
fs::path replaced_by(const fs::path& path) {
  if (access(path.c_str(), W_OK) != 0 && errno != ENOENT) {
    check_written(path, last_system_error());
  }
  return resolved(path);
}

}  // namespace

std::string read_file(const fs::path& path,
                      const std::function<bool(std::string_view)>& is_wanted) {
  constexpr size_t kBlockBytes = 65536;
  std::error_code unknown;
  require(!is_folder(path), "the path is a folder, but a file is expected");
  require(!fs::is_character_file(path, unknown),
          "the path is a device, which may never end, but a file is expected");
  const OpenFile file(std::fopen(path.c_str(), "re"));
  require(file != nullptr, last_system_error().message());
  std::string contents;
  if (!read_more(file.get(), kFileStartBytes, contents) || (is_wanted && !is_wanted(contents))) {
    return contents;
  }
  if (const uintmax_t size = fs::file_size(path, unknown); !unknown) {
    contents.reserve(size + kBlockBytes);
  }
  while (read_more(file.get(), kBlockBytes, contents)) {
  }
  return contents;
}

std::set<fs::path> entries_of(const fs::path& folder) {
  std::set<fs::path> entries;
  std::error_code failure;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, failure)) {
    const std::string name = entry.path().filename();
    if (!name.starts_with('.') && name != "Thumbs.db" && name != "desktop.ini") {
      entries.insert(entry.path());
    }
  }
  require(!failure, "cannot read '", folder.string(), "': ", failure.message());
  return entries;
}

bool is_folder(const fs::path& path) {
  std::error_code unknown;
  return fs::is_directory(path, unknown);
}

std::optional<FileId> id_of(const fs::path& path) {
  struct stat facts = {};
  if (stat(path.c_str(), &facts) != 0) {
    return std::nullopt;
  }
  return FileId(facts.st_dev, facts.st_ino);
}

bool is_same_file(const fs::path& a, const fs::path& b) {
  const std::optional<FileId> id = id_of(a);
  return id && id == id_of(b);
}

// `weakly_canonical` stops following links at the first name that is missing.
fs::path resolved(const fs::path& path) {
  const fs::path whole = path.is_absolute() ? path : fs::current_path() / path;
  std::deque<fs::path> names(whole.begin(), whole.end());
  fs::path done;
  for (int links = 0; !names.empty();) {
    const fs::path name = std::move(names.front());
    names.pop_front();
    if (name == "..") {
      done = done.parent_path();
    } else if (name != "." && !name.empty()) {
      std::error_code no_link;
      const fs::path target = fs::read_symlink(done / name, no_link);
      if (no_link || (names.empty() && names_descriptor(done / name)) || ++links > kMostLinks) {
        done /= name;
      } else {
        names.insert(names.begin(), target.begin(), target.end());
      }
    }
  }
  return done;
}

bool is_within(const fs::path& path, const fs::path& folder) {
  const fs::path inner = resolved(path);
  const fs::path outer = resolved(folder);
  return std::mismatch(outer.begin(), outer.end(), inner.begin(), inner.end()).first == outer.end();
}

bool is_stream(const fs::path& path) {
  std::error_code missing;
  return fs::is_other(path, missing) || names_descriptor(resolved(path));
}

void make_folder(const fs::path& folder) {
  std::error_code failure;
  fs::create_directories(folder, failure);
  if (failure) {
    fail(HXR_ERROR_USAGE, "cannot make the folder '", folder.string(), "': ", failure.message());
  }
}

void write_file(const fs::path& path, std::initializer_list<std::string_view> parts) {
  check_written(path, is_stream(path) ? write_stream(path, parts)
                                      : write_whole_file(replaced_by(path), parts));
}

void write_list(const fs::path& path, std::string_view contents,
                const std::function<void()>& write_listed) {
  if (is_stream(path)) {
    write_listed();
    write_file(path, {contents});
    return;
  }
  const fs::path target = replaced_by(path);
  FileDraft draft(target, {contents});
  unlink(target.c_str());
  write_listed();
  check_written(path, draft.commit());
}

}  // namespace hexrun
