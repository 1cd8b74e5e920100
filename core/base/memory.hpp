// Memory aligned to a cache line. Both allocators return null when there is none.
#pragma once

#include <cstddef>

namespace hexrun::core {

/// For tensors. A few large blocks are kept when they are freed, and are used again.
void* allocate(size_t bytes);

/// For weights and scratch. Large blocks go on huge pages, which spare page faults and TLB misses.
void* allocate_lasting(size_t bytes);

void deallocate(void* memory);

/// Gives the kept blocks, and what is free in the heap, back to the system.
void release_spare_memory();

}  // namespace hexrun::core
