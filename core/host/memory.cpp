#include "host/memory.hpp"

#include <malloc.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>
#include <mutex>
#include <new>
#include <utility>

#include "host/budget.hpp"

namespace hexrun::core {
namespace {

constexpr size_t kCacheLine = 64;
constexpr size_t kHugePage = size_t{2} << 20;

/// Blocks of this size are mapped one by one. In the heap, blocks whose sizes change with every run
/// would leave holes that it never gives back.
constexpr size_t kSmallestMapped = size_t{1} << 20;
constexpr size_t kLargestSpare = size_t{64} << 20;

/// The cache line before each block's memory.
struct alignas(kCacheLine) Header {
  void* mapping;  ///< Null in the heap.
  size_t capacity;
  bool is_lasting;
  size_t charged;
  std::shared_ptr<Budget>
      budget;  ///< Null once the block is freed, so a header needs no destructor.
};

size_t mapped_bytes(size_t capacity) { return capacity + sizeof(Header) + kHugePage; }

Header* map_block(size_t capacity, bool is_lasting) {
  void* mapping = mmap(nullptr, mapped_bytes(capacity), PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) {
    return nullptr;
  }
  auto* start =
      static_cast<std::byte*>(mapping) + -reinterpret_cast<uintptr_t>(mapping) % kHugePage;
  madvise(start, (capacity + sizeof(Header)) / kHugePage * kHugePage, MADV_HUGEPAGE);  // A hint.
  return new (start) Header{mapping, capacity, is_lasting};
}

void unmap_block(const Header* block) {
  if (block != nullptr) {
    munmap(block->mapping, mapped_bytes(block->capacity));
  }
}

/// A few freed blocks, so that each run's outputs do not cost page faults again.
class Spares {
 public:
  /// The smallest that holds `bytes`. If none does, the largest is outgrown, and is let go.
  Header* take(size_t bytes) {
    const std::lock_guard lock(mutex_);
    std::ranges::sort(blocks_, {}, capacity_of);
    auto* fitting = std::ranges::lower_bound(blocks_, bytes, {}, capacity_of);
    if (fitting == blocks_.end()) {
      unmap_block(std::exchange(blocks_.back(), nullptr));
      return nullptr;
    }
    return std::exchange(*fitting, nullptr);
  }

  /// In place of the smallest, if they are too many.
  void give(Header* block) {
    const std::lock_guard lock(mutex_);
    unmap_block(std::exchange(*std::ranges::min_element(blocks_, {}, capacity_of), block));
  }

  void release() {
    const std::lock_guard lock(mutex_);
    std::ranges::for_each(std::exchange(blocks_, {}), unmap_block);
  }

 private:
  static size_t capacity_of(const Header* block) { return block != nullptr ? block->capacity : 0; }

  std::mutex mutex_;
  std::array<Header*, 8> blocks_{};
};

constinit Spares spares;

Header* find_block(size_t bytes, bool is_lasting) {
  Header* block = nullptr;
  if (bytes < kSmallestMapped) {
    void* memory = nullptr;
    if (posix_memalign(&memory, kCacheLine, sizeof(Header) + bytes) == 0) {
      block = new (memory) Header{};
    }
  } else if (bytes < PTRDIFF_MAX) {
    block = is_lasting ? nullptr : spares.take(bytes);
    block = block != nullptr ? block : map_block(bytes, is_lasting);
  }
  return block;
}

void* allocate_block(size_t bytes, bool is_lasting) {
  const std::shared_ptr<Budget>& budget = Budget::current();
  if (budget && !budget->take(bytes)) {
    return nullptr;
  }
  Header* block = find_block(bytes, is_lasting);
  if (block == nullptr) {
    if (budget) {
      budget->give_back(bytes);
    }
    return nullptr;
  }
  block->charged = bytes;
  block->budget = budget;
  return block + 1;
}

}  // namespace

void* allocate(size_t bytes) { return allocate_block(bytes, false); }

void* allocate_lasting(size_t bytes) { return allocate_block(bytes, true); }

void deallocate(void* memory) {
  Header* block = memory != nullptr ? static_cast<Header*>(memory) - 1 : nullptr;
  if (block != nullptr && block->budget) {
    std::exchange(block->budget, nullptr)->give_back(block->charged);
  }
  if (block == nullptr || block->mapping == nullptr) {
    std::free(block);
  } else if (block->is_lasting || block->capacity > kLargestSpare) {
    unmap_block(block);
  } else {
    spares.give(block);
  }
}

void release_spare_memory() {
  spares.release();
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

}  // namespace hexrun::core
