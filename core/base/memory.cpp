#include "base/memory.hpp"

#include <malloc.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>
#include <new>
#include <span>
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
/// The heap gives its free end back to the system, so blocks of this size are kept as well.
constexpr size_t kSmallestSpare = size_t{64} << 10;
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

/// Freed blocks, so that each run's outputs do not cost page faults again. They are still memory
/// that the process holds, so they stay charged to their budgets.
class SpareBlocks {
 public:
  /// The smallest that holds `bytes`, unless it is so large that a tensor which is kept would keep
  /// much more than itself. If none holds them, the largest is outgrown, and is let go.
  Header* take(size_t bytes) {
    const std::lock_guard lock(mutex_);
    const auto excess = [&](const Header* block) {
      return block->capacity >= bytes ? block->capacity - bytes : SIZE_MAX;
    };
    const auto best = std::ranges::min_element(held(), {}, excess);
    if (count_ == 0 || excess(*best) <= bytes / 4) {
      return count_ > 0 ? remove(best) : nullptr;
    }
    if (excess(*best) == SIZE_MAX) {
      free_block(remove(std::ranges::max_element(held(), {}, &Header::capacity)));
    } else if (count_ >= kUnusedBlocks) {
      free_block(remove(held().begin()));
    }
    return nullptr;
  }

  /// The oldest make room for it.
  void give(Header* block) {
    const std::lock_guard lock(mutex_);
    while (count_ == blocks_.size() || bytes_ + block->capacity > kSpareBytes) {
      free_block(remove(held().begin()));
    }
    blocks_[count_++] = block;
    bytes_ += block->capacity;
  }

  void release() {
    const std::lock_guard lock(mutex_);
    std::ranges::for_each(held(), free_block);
    count_ = bytes_ = 0;
  }

 private:
  /// Beyond this many, each new block takes the place of an old one. So there are more only if they
  /// were all in use at once, as the layers of a KV cache are.
  static constexpr size_t kUnusedBlocks = 8;
  static constexpr size_t kSpareBytes = kUnusedBlocks * kLargestSpare;

  std::span<Header*> held() { return std::span(blocks_).first(count_); }

  Header* remove(std::span<Header*>::iterator place) {
    Header* block = *place;
    std::shift_left(place, held().end(), 1);
    --count_;
    bytes_ -= block->capacity;
    return block;
  }

  ForkSafeMutex mutex_;
  std::array<Header*, 256> blocks_{};  ///< The oldest first.
  size_t count_ = 0;
  size_t bytes_ = 0;
};

/// Apart, so that a small block never takes the place of a large one.
constinit SpareBlocks mapped_spares;
constinit SpareBlocks heap_spares;

void release_spares() {
  mapped_spares.release();
  heap_spares.release();
}

Header* new_block(size_t bytes, bool is_lasting) {
  // A little room, whose pages cost nothing yet, lets the block serve a tensor that has grown.
  const bool may_grow = !is_lasting && bytes >= kSmallestSpare && bytes <= kLargestSpare / 2;
  const size_t room = may_grow ? bytes / 8 : 0;
  if (bytes >= kSmallestMapped) {
    return bytes < PTRDIFF_MAX ? map_block(bytes + room, is_lasting) : nullptr;
  }
  void* memory = nullptr;
  if (posix_memalign(&memory, sdk::kCacheLineBytes, sizeof(Header) + bytes + room) != 0) {
    return nullptr;
  }
  return new (memory) Header{nullptr, bytes + room, is_lasting};
}

void* try_to_allocate(size_t bytes, bool is_lasting) {
  SpareBlocks& spares = bytes >= kSmallestMapped ? mapped_spares : heap_spares;
  Header* block = bytes >= kSmallestSpare && !is_lasting ? spares.take(bytes) : nullptr;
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
  release_spares();
  return try_to_allocate(bytes, is_lasting);
}

}  // namespace

void* allocate(size_t bytes) { return allocate_block(bytes, false); }

void* allocate_lasting(size_t bytes) { return allocate_block(bytes, true); }

void deallocate(void* memory) {
  Header* block = memory != nullptr ? static_cast<Header*>(memory) - 1 : nullptr;
  if (block == nullptr || block->capacity < kSmallestSpare || block->is_lasting ||
      block->capacity > kLargestSpare || (block->budget && block->budget->is_closed())) {
    free_block(block);
  } else {
    (block->mapping != nullptr ? mapped_spares : heap_spares).give(block);
  }
}

void release_spare_memory() {
  release_spares();
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

}  // namespace hexrun::core
