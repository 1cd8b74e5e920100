#include "base/hash.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <iomanip>
#include <sstream>

namespace hexrun::core {

std::string hash_of(std::string_view bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  std::ostringstream digits;
  digits << std::hex << std::setfill('0') << std::setw(kHashDigits / 2) << hash.high64
         << std::setw(kHashDigits / 2) << hash.low64;
  return digits.str();
}

uint64_t checksum_of(std::string_view bytes) { return XXH3_64bits(bytes.data(), bytes.size()); }

}  // namespace hexrun::core
