#include "base/memory.hpp"

#include <malloc.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>
#include <new>
#include <utility>

#include "base/thread_context.hpp"
#include "hexrun/sdk/cache_line.hpp"
#include "os/fork.hpp"

namespace hexrun::core {
namespace {

constexpr size_t kHugePage = size_t{2} << 20;

/// Blocks of this size are mapped one by one. In the heap, blocks whose sizes change with every run
/// would leave holes that it never gives back.
constexpr size_t kSmallestMapped = size_t{1} << 20;
constexpr size_t kLargestSpare = size_t{64} << 20;

/// The cache line before each block's memory.
struct alignas(sdk::kCacheLineBytes) Header {
  void* mapping;  ///< Null in the heap.
  size_t capacity;
  bool is_lasting;
  size_t charged;
  uint32_t charged_at;  ///< A `fork_depth`.
  std::shared_ptr<MemoryBudget>
      budget;  ///< `discharge` resets it, so a header needs no destructor.
};

void discharge(Header& block) {
  if (block.budget) {
    std::exchange(block.budget, nullptr)->give_back(block.charged, block.charged_at);
  }
}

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

void free_block(Header* block) {
  if (block == nullptr) {
    return;
  }
  discharge(*block);
  if (block->mapping != nullptr) {
    munmap(block->mapping, mapped_bytes(block->capacity));
  } else {
    std::free(block);
  }
}

/// A few freed blocks, so that each run's outputs do not cost page faults again. They are still
/// memory that the process holds, so they stay charged to their budgets.
class SpareBlocks {
 public:
  /// The smallest that holds `bytes`, unless it is so large that a tensor which is kept would keep
  /// much more than itself. If none holds them, the largest is outgrown, and is let go.
  Header* take(size_t bytes) {
    const std::lock_guard lock(mutex_);
    Header*& largest = *std::ranges::max_element(blocks_, {}, capacity_of);
    if (capacity_of(largest) < bytes) {
      free_block(std::exchange(largest, nullptr));
      return nullptr;
    }
    const auto excess = [&](const Header* block) {
      return capacity_of(block) >= bytes ? capacity_of(block) - bytes : SIZE_MAX;
    };
    Header*& best = *std::ranges::min_element(blocks_, {}, excess);
    return excess(best) <= bytes / 4 ? std::exchange(best, nullptr) : nullptr;
  }

  /// In place of the oldest, if they are too many.
  void give(Header* block) {
    const std::lock_guard lock(mutex_);
    auto* place = std::find(blocks_.begin(), blocks_.end() - 1, nullptr);
    free_block(std::exchange(*place, block));
    std::rotate(blocks_.begin(), place, place + 1);
  }

  void release() {
    const std::lock_guard lock(mutex_);
    std::ranges::for_each(std::exchange(blocks_, {}), free_block);
  }

 private:
  static size_t capacity_of(const Header* block) { return block != nullptr ? block->capacity : 0; }

  ForkSafeMutex mutex_;
  std::array<Header*, 8> blocks_{};  ///< The newest first.
};

constinit SpareBlocks spares;

Header* new_block(size_t bytes, bool is_lasting) {
  if (bytes >= kSmallestMapped) {
    return bytes < PTRDIFF_MAX ? map_block(bytes, is_lasting) : nullptr;
  }
  void* memory = nullptr;
  return posix_memalign(&memory, sdk::kCacheLineBytes, sizeof(Header) + bytes) == 0 ? new (memory)
                                                                                          Header{}
                                                                                    : nullptr;
}

void* try_to_allocate(size_t bytes, bool is_lasting) {
  Header* block = bytes >= kSmallestMapped && !is_lasting ? spares.take(bytes) : nullptr;
  if (block != nullptr) {
    discharge(*block);
  }
  const std::shared_ptr<MemoryBudget>& budget = this_thread_context().budget;
  if (budget && !budget->take(bytes)) {
    free_block(block);
    return nullptr;
  }
  block = block != nullptr ? block : new_block(bytes, is_lasting);
  if (block == nullptr) {
    if (budget) {
      budget->give_back(bytes, fork_depth());
    }
    return nullptr;
  }
  block->charged = bytes;
  block->charged_at = fork_depth();
  block->budget = budget;
  return block + 1;
}

/// What is only kept for later is given back before anything is refused.
void* allocate_block(size_t bytes, bool is_lasting) {
  if (void* memory = try_to_allocate(bytes, is_lasting)) {
    return memory;
  }
  if (const std::shared_ptr<MemoryBudget>& budget = this_thread_context().budget) {
    budget->release_idle();
  }
  spares.release();
  return try_to_allocate(bytes, is_lasting);
}

}  // namespace

void* allocate(size_t bytes) { return allocate_block(bytes, false); }

void* allocate_lasting(size_t bytes) { return allocate_block(bytes, true); }

void deallocate(void* memory) {
  Header* block = memory != nullptr ? static_cast<Header*>(memory) - 1 : nullptr;
  if (block == nullptr || block->mapping == nullptr || block->is_lasting ||
      block->capacity > kLargestSpare || (block->budget && block->budget->is_closed())) {
    free_block(block);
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
