// Reads integers of 2, 4 or 8 bits that are packed into bytes, from each byte's lowest bits up.
#pragma once

#include "common/block_codes.hpp"
#include "operands.hpp"

namespace hexrun::microsoft {

using base::BlockFormat;

inline Attributes attributes_of(const BlockFormat& format) {
  return {{"bits", format.bits}, {"block", format.block}, {"k", format.k}};
}

inline int64_t checked_bits(Node node, std::string_view name = "bits") {
  const int64_t bits = node.integer(name, 4);
  supported_if(bits == 2 || bits == 4 || bits == 8, "attribute '", name,
               "' must be 2, 4 or 8, but is ", bits);
  return bits;
}

/// Returns the first `count` codes of each row of bytes, as f32. The rows' length must be known.
inline Term unpacked_codes(Builder builder, const Term& bytes, int64_t bits, int64_t count) {
  const Term shape = bytes.extents(0, bytes.rank() - 1).joined({bytes.count(1)});
  const auto filled = [&](double number) {
    return builder.op("expand", {builder.scalar(number, HXR_F32), shape});
  };
  const BlockFormat whole_rows{bits, bytes.shape().back() * 8 / bits, count};
  return {builder,
          builder.op("block_dequantize", {bytes, filled(1), filled(0)}, attributes_of(whole_rows))};
}

}  // namespace hexrun::microsoft
