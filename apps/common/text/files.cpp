#include "text/files.hpp"

#include <algorithm>
#include <fstream>
#include <sstream>

#include "hexrun/whole_file.hpp"

namespace hexrun {

std::string read_file(const std::filesystem::path& path) {
  std::error_code ignored;
  require(!std::filesystem::is_directory(path, ignored), "it is a folder");
  require(!std::filesystem::is_character_file(path, ignored), "it is a device, and may never end");
  const std::ifstream file(path, std::ios::binary);
  require(file.is_open(), std::generic_category().message(errno));
  std::ostringstream contents;
  contents << file.rdbuf();
  return std::move(contents).str();
}

std::set<std::filesystem::path> entries_of(const std::filesystem::path& folder) {
  std::set<std::filesystem::path> entries;
  std::error_code failure;
  for (const std::filesystem::directory_entry& entry :
       std::filesystem::directory_iterator(folder, failure)) {
    const std::string name = entry.path().filename();
    if (!name.starts_with('.') && name != "Thumbs.db" && name != "desktop.ini") {
      entries.insert(entry.path());
    }
  }
  require(!failure, "cannot read '", folder.string(), "': ", failure.message());
  return entries;
}

bool is_same_file(const std::filesystem::path& a, const std::filesystem::path& b) {
  std::error_code missing;
  return std::filesystem::equivalent(a, b, missing);
}

void make_folder(const std::filesystem::path& folder) {
  std::error_code failure;
  std::filesystem::create_directories(folder, failure);
  if (failure) {
    fail(HXR_ERROR_USAGE, "cannot make the folder '", folder.string(), "': ", failure.message());
  }
}

void write_file(const std::filesystem::path& path, std::initializer_list<std::string_view> parts) {
  // Renaming would replace a link, a pipe or a device itself, and not what it leads to.
  std::error_code failure;
  if (std::filesystem::is_other(path, failure)) {
    std::ofstream stream(path, std::ios::binary);
    std::ranges::for_each(parts, [&](std::string_view part) { stream << part; });
    failure.assign(stream.flush() ? 0 : errno, std::generic_category());
  } else {
    const std::filesystem::path target = std::filesystem::weakly_canonical(path, failure);
    failure = failure ? failure : write_whole_file(target, parts);
  }
  if (failure) {
    fail(HXR_ERROR_USAGE, "cannot write '", path.string(), "': ", failure.message());
  }
}

}  // namespace hexrun
