#include "heap.hpp"

#include <malloc.h>

#include <atomic>
#include <cstdlib>
#include <new>
#include <utility>

namespace hexrun::testing {
namespace {

std::atomic<int64_t> bytes_in_use = 0;
std::atomic<int64_t> most_bytes = INT64_MAX;
std::atomic<int64_t> successes_left = INT64_MAX;

/// Any stronger order would put the threads' allocations in sequence, and hide their races.
constexpr std::memory_order kRelaxed = std::memory_order_relaxed;

void* allocate(size_t bytes) noexcept {
  const int64_t room = most_bytes.load(kRelaxed) - bytes_in_use.load(kRelaxed);
  if (successes_left.fetch_sub(1, kRelaxed) == 0 || std::cmp_greater(bytes, room)) {
    return nullptr;
  }
  void* memory = std::malloc(bytes);
  bytes_in_use.fetch_add(static_cast<int64_t>(malloc_usable_size(memory)), kRelaxed);
  return memory;
}

void release(void* memory) noexcept {
  bytes_in_use.fetch_sub(static_cast<int64_t>(malloc_usable_size(memory)), kRelaxed);
  std::free(memory);
}

}  // namespace

HeapCap::HeapCap(int64_t bytes) { most_bytes = bytes_in_use + bytes; }
HeapCap::~HeapCap() { most_bytes = INT64_MAX; }

HeapFault::HeapFault(int64_t successes) { successes_left = successes; }
HeapFault::~HeapFault() { successes_left = INT64_MAX; }
bool HeapFault::has_struck() { return successes_left < 0; }

}  // namespace hexrun::testing

using hexrun::testing::allocate;
using hexrun::testing::release;

void* operator new(size_t bytes) {
  void* memory = allocate(bytes);
  return memory != nullptr ? memory : throw std::bad_alloc();
}

void* operator new(size_t bytes, const std::nothrow_t& /*tag*/) noexcept { return allocate(bytes); }
void operator delete(void* memory) noexcept { release(memory); }
void operator delete(void* memory, size_t /*bytes*/) noexcept { release(memory); }
