// Memory that two processes map. It only grows, so neither can make the other's mapping fault.
#pragma once

#include <fcntl.h>
#include <sys/mman.h>

#include <bit>

#include "proxy/wire/descriptor.hpp"

namespace hexrun::isolation {

class SharedMemory {
 public:
  /// Makes new memory, of no size.
  SharedMemory() : file_(memfd_create("hexrun-tensors", MFD_CLOEXEC | MFD_ALLOW_SEALING)) {
    require_system(file_.get() >= 0 && fcntl(file_.get(), F_ADD_SEALS, F_SEAL_SHRINK) == 0,
                   "make shared memory");
  }

  explicit SharedMemory(Descriptor file) : file_(std::move(file)) {}
  SharedMemory(const SharedMemory&) = delete;
  SharedMemory& operator=(const SharedMemory&) = delete;
  ~SharedMemory() { munmap(start_, size_); }

  /// Maps at least that many bytes. The memory may move.
  std::byte* reserve(size_t bytes) {
    if (bytes > size_) {
      const size_t size = std::bit_ceil(bytes);  // Pages that nobody touches cost nothing.
      require_system(ftruncate(file_.get(), static_cast<off_t>(size)) == 0, "grow shared memory");
      void* start = size_ > 0
                        ? mremap(start_, size_, size, MREMAP_MAYMOVE)
                        : mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file_.get(), 0);
      require_system(start != MAP_FAILED, "map shared memory");
      start_ = start;
      size_ = size;
    }
    return static_cast<std::byte*>(start_);
  }

  size_t size() const { return size_; }
  const Descriptor& file() const { return file_; }

 private:
  Descriptor file_;
  void* start_ = nullptr;
  size_t size_ = 0;
};

}  // namespace hexrun::isolation
