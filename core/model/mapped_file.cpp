#include "model/mapped_file.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "hexrun/error.hpp"

namespace hexrun::core {

MappedFile::MappedFile(const std::filesystem::path& path) {
  std::error_code failure;
  const auto status = std::filesystem::status(path, failure);
  require(!failure, failure.message());
  require(std::filesystem::is_regular_file(status), "it is not a regular file");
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

void MappedFile::evict(const void* first, size_t size) {
  const size_t into_page = reinterpret_cast<uintptr_t>(first) % sysconf(_SC_PAGESIZE);
  std::byte* page = static_cast<std::byte*>(const_cast<void*>(first)) - into_page;
  madvise(page, into_page + size, MADV_DONTNEED);
}

}  // namespace hexrun::core
