// Reads the codes of weights that are quantised in blocks. `base::BlockQuantized` has the format.
#pragma once

#include "hexrun/base/operators/language.hpp"

namespace hexrun::base {

/// How one row of K weights is stored.
struct BlockFormat {
  static BlockFormat of(sdk::Node node) {
    return {node.integer("bits"), node.integer("block"), node.integer("k")};
  }

  int64_t blocks() const { return (k + block - 1) / block; }
  int64_t row_bytes() const { return blocks() * block * bits / 8; }
  int default_zero() const { return 1 << (bits - 1); }

  int code(const uint8_t* row, int64_t index) const {
    return (row[index * bits / 8] >> (index * bits % 8)) & ((1 << bits) - 1);
  }

  /// Writes K weights. `zeros` may be null.
  void dequantize_row(const uint8_t* codes, const float* scales, const float* zeros,
                      float* weights) const {
    for (int64_t index = 0; index < blocks(); ++index) {
      const float zero = zeros != nullptr ? zeros[index] : static_cast<float>(default_zero());
      for (int64_t i = index * block; i < std::min(k, (index + 1) * block); ++i) {
        weights[i] = (static_cast<float>(code(codes, i)) - zero) * scales[index];
      }
    }
  }

  int64_t bits;
  int64_t block;
  int64_t k;
};

}  // namespace hexrun::base
