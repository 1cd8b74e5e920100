#include "text/files.hpp"

#include <unistd.h>

#include <fstream>
#include <sstream>

#include "hexrun/error.hpp"

namespace hexrun::cli {

std::string read_file(const std::filesystem::path& path) {
  std::error_code ignored;
  require(!std::filesystem::is_directory(path, ignored), "it is a folder");
  const std::ifstream file(path, std::ios::binary);
  require(file.is_open(), std::generic_category().message(errno));
  std::ostringstream contents;
  contents << file.rdbuf();
  return std::move(contents).str();
}

void write_file(const std::filesystem::path& path, std::initializer_list<std::string_view> parts) {
  const std::filesystem::path draft = text(path.string(), ".", getpid(), ".part");
  std::ofstream file(draft, std::ios::binary);
  for (const std::string_view part : parts) {
    file << part;
  }
  file.close();
  std::error_code failure(file ? 0 : errno, std::generic_category());
  if (file) {
    std::filesystem::rename(draft, path, failure);
  }
  if (!file || failure) {
    std::error_code ignored;
    std::filesystem::remove(draft, ignored);
    fail(HXR_ERROR_USAGE, "cannot write '", path.string(), "': ", failure.message());
  }
}

}  // namespace hexrun::cli
