// The size of a cache line, for code that aligns buffers or keeps threads' data apart.
#pragma once

#include <cstddef>

namespace hexrun::sdk {

/// The line of x86-64 processors and of ARM's Cortex-A cores.
inline constexpr size_t kCacheLineBytes = 64;

/// How many elements of a type fill one cache line.
template <class Element>
inline constexpr size_t kPerCacheLine = kCacheLineBytes / sizeof(Element);

}  // namespace hexrun::sdk
