// XXH3 hashes, which name a cache's entries and find damage. They are no defence against forgery.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace hexrun::core {

inline constexpr size_t kHashDigits = 32;

/// 128 bits, in hexadecimal digits.
std::string hash_of(std::string_view bytes);

uint64_t checksum_of(std::string_view bytes);

inline std::string_view view_of(const void* bytes, size_t size) {
  return {static_cast<const char*>(bytes), size};
}

}  // namespace hexrun::core
