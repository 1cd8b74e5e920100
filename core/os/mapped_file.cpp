#include "os/mapped_file.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "hexrun/error.hpp"

namespace hexrun::core {

MappedFile::MappedFile(const std::filesystem::path& path) : version_(version_of(path)) {
  std::error_code failure;
  path_ = std::filesystem::absolute(path, failure);
  const auto status = std::filesystem::status(path, failure);
  require(!failure, failure.message());
  require(std::filesystem::is_regular_file(status), "the path is not a regular file");
  const size_t size = std::filesystem::file_size(path, failure);
  require(!failure, failure.message());
  if (size == 0) {
    return;
  }
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  require(descriptor >= 0, std::generic_category().message(errno));
  const void* address = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  const int reason = errno;
  close(descriptor);
  require(address != MAP_FAILED, std::generic_category().message(reason));
  bytes_ = {static_cast<const std::byte*>(address), size};
}

MappedFile::~MappedFile() {
  if (!bytes_.empty()) {
    munmap(const_cast<std::byte*>(bytes_.data()), bytes_.size());
  }
}

bool MappedFile::holds(const void* first, size_t size) const {
  const size_t offset =
      reinterpret_cast<uintptr_t>(first) - reinterpret_cast<uintptr_t>(bytes_.data());
  return offset < bytes_.size() && size <= bytes_.size() - offset;
}

std::optional<MappedFile::Version> MappedFile::version_of(const std::filesystem::path& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) {
    return std::nullopt;
  }
  return Version{{status.st_dev, status.st_ino},
                 {status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec}};
}

// A file that has been deleted, or replaced by renaming, is still whole in its mapping.
void MappedFile::check_unchanged() const {
  const std::optional<Version> now = version_of(path_);
  const bool is_same_file = now && version_ && now->identity == version_->identity;
  require(!is_same_file || now->contents == version_->contents, "'", path_.string(),
          "' has been written to since the model was loaded; load it again");
}

bool MappedFile::read(std::span<const std::byte> part, const std::function<bool()>& reader) const {
  check_unchanged();
  const bool result = reader();
  auto* source = const_cast<std::byte*>(part.data());
  const size_t into_page = reinterpret_cast<uintptr_t>(source) % sysconf(_SC_PAGESIZE);
  madvise(source - into_page, into_page + part.size(), MADV_DONTNEED);
  check_unchanged();
  return result;
}

}  // namespace hexrun::core
