#include "host/memory.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>

namespace hexrun::core {
namespace {

constexpr size_t kCacheLine = 64;
constexpr size_t kHugePage = size_t{2} << 20;

void* allocate_aligned(size_t bytes, size_t alignment) {
  void* memory = nullptr;
  return posix_memalign(&memory, alignment, std::max<size_t>(bytes, 1)) == 0 ? memory : nullptr;
}

}  // namespace

void* allocate(size_t bytes) { return allocate_aligned(bytes, kCacheLine); }

void* allocate_lasting(size_t bytes) {
  if (bytes < kHugePage) {
    return allocate(bytes);
  }
  void* memory = allocate_aligned(bytes, kHugePage);
  if (memory != nullptr) {
    madvise(memory, bytes / kHugePage * kHugePage, MADV_HUGEPAGE);  // A hint, which may be refused.
  }
  return memory;
}

void deallocate(void* memory) { std::free(memory); }

}  // namespace hexrun::core
