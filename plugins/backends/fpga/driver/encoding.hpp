// The engine's structs as bytes. `rtl/hxr.sv` describes each field.
#pragma once

#include <array>

#include "hexrun/error.hpp"
#include "interface.hpp"

namespace hexrun::fpga {

constexpr int64_t kLineBytes = hxr::kLanes;
constexpr int64_t kWordLines = hxr::kLanes;
constexpr int64_t kBurstLines = 8;  ///< No burst crosses a multiple of this.

using Line = std::array<uint8_t, kLineBytes>;
using Command = std::array<uint8_t, 64>;

/// Packs the structs one after the other, from the lowest bit.
template <class Bytes, class... Structs>
Bytes encode(const Structs&... structs) {
  Bytes bytes{};
  size_t position = 0;
  const auto append = [&](const char* name, int64_t value, int bits, bool is_signed) {
    const int64_t least = is_signed ? -(int64_t{1} << (bits - 1)) : 0;
    const int64_t mask = (int64_t{1} << bits) - 1;
    if (value < least || value > least + mask) {
      fail(HXR_ERROR_INTERNAL, "the engine's field '", name, "' cannot hold ", value);
    }
    uint64_t rest = static_cast<uint64_t>(value & mask) << position % 8;
    for (size_t byte = position / 8; rest != 0; rest >>= 8) {
      bytes.at(byte++) |= static_cast<uint8_t>(rest);
    }
    position += bits;
  };
  (structs.from_lowest(append), ...);
  return bytes;
}

}  // namespace hexrun::fpga
