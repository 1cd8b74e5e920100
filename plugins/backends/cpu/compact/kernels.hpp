// The micro-kernels for compact weights, which stay in 4, 8 or 16 bits in memory.
//
// With few rows, as when a language model decodes, a matmul takes the time that its weights take to
// arrive. A GEMV kernel then decodes them in registers. With many rows, a panel is decoded once
// into the cache, and a GEMM kernel multiplies all the rows by it.
//
// Packed weights are panels, each of `width` columns. A panel of floats is [k][width]. A
// panel of codes is a list of blocks, each of which is
//
//   [width] scales    [width] zero points, if any    [block x bits / 32][width] words of codes
//
// A word holds a column's next 8 or 4 codes, from its lowest bits up. Within a block,
//
//   Σ x (code - zero) scale = (Σ x code - zero Σ x) scale
//
// so the kernels multiply by the codes as they are, and take the zero point off once for each
// block.
#pragma once

#include <array>
#include <cstddef>

#include "cpu/runtime/rows.hpp"
#include "hexrun/abi/types.h"

namespace hexrun::cpu {

enum class CompactType : uint8_t { kCodes4, kCodes8, kBf16, kF16, kF32 };

inline constexpr size_t kNumCompactTypes = 5;

/// When the input is rounded to int8, this many of its elements share a scale.
inline constexpr int64_t kInt8Group = 32;

/// The hardware prefetches only so far ahead in one stream of addresses, which does not fill the
/// memory's bus, and it is slow to find a new stream. So the panels are dealt out in turn to this
/// many streams, each of which goes on into the next layer's weights, and a GEMV reads them all.
inline constexpr int kWeightStreams = 4;

using PanelStreams = std::array<const std::byte*, kWeightStreams>;

struct CompactLayout {
  bool has_codes() const { return type <= CompactType::kCodes8; }
  int64_t bits() const { return std::to_array({4, 8, 16, 16, 32})[static_cast<size_t>(type)]; }
  int64_t parameter_bytes() const { return parameter_type == HXR_F32 ? 4 : 2; }

  /// The bytes of one column.
  int64_t column_bytes() const {
    return k * bits() / 8 + (has_codes() ? k / block * (has_zeros ? 2 : 1) * parameter_bytes() : 0);
  }

  CompactType type;
  int64_t k;  ///< For codes, it is padded to whole blocks.

  // The rest is only for codes.

  int64_t block = 1;  ///< A multiple of 8. The int8 kernels need a multiple of `kInt8Group`.
  hxr_dtype parameter_type = HXR_F32;  ///< Of the scales and the zero points: f32, f16 or bf16.
  bool has_zeros = false;              ///< Otherwise each zero point is 2^(bits - 1).
};

/// What the int8 kernels need of one group of a row.
struct Int8Group {
  float scale;
  float sum;     ///< The sum of the group's rounded elements, as a real number.
  float offset;  ///< What the default zero point adds to a product, before the weights' scale.
};

/// The bytes of a row of the input as `prepare` writes it: K floats and a sum for each block, or K
/// bytes and their groups.
constexpr int64_t prepared_row_bytes(const CompactLayout& layout, bool is_int8) {
  return is_int8 ? layout.k + layout.k / kInt8Group * int64_t{sizeof(Int8Group)}
                 : (layout.k + layout.k / layout.block) * int64_t{sizeof(float)};
}

/// The bytes of a column as `unpack` writes it: a byte for each code, and two floats for a group.
constexpr int64_t unpacked_column_bytes(const CompactLayout& layout) {
  return layout.k + layout.k / kInt8Group * 2 * int64_t{sizeof(float)};
}

/// C = A x B + bias, for some whole panels of B. The last may have fewer than `width` columns of C.
struct CompactArgs {
  const CompactLayout& layout;
  Extent extent;
  RowsOf<const std::byte> a;  ///< Prepared rows.
  PanelStreams b;             ///< Where each stream starts. Unpacked panels are all in the first.
  const float* bias;          ///< It is padded to whole panels.
  Rows c;
};

/// One way to multiply: with the input as floats, or rounded to int8.
struct CompactMethod {
  /// Writes one row of the input as the other kernels read it. It has `count` elements, at most K.
  void (*prepare)(const CompactLayout& layout, const float* row, int64_t count, std::byte* to);

  /// For one row, and packed panels.
  void (*gemv)(const CompactArgs& args);
};

struct CompactKernel {
  CompactMethod floats;

  /// Decodes a panel into K rows of floats, for the fp32 GEMM.
  void (*expand)(const CompactLayout& layout, const std::byte* panel, Rows to);

  // These are null unless the weights are codes.

  CompactMethod int8{};
  void (*unpack)(const CompactLayout& layout, const std::byte* panel, std::byte* to) = nullptr;
  void (*gemm_int8)(const CompactArgs& args) = nullptr;  ///< For unpacked panels.
};

struct CompactTable {
  const CompactKernel& operator[](CompactType type) const {
    return kernels[static_cast<size_t>(type)];
  }

  int64_t width;  ///< It divides the NR of the fp32 GEMM.
  std::array<CompactKernel, kNumCompactTypes> kernels;
};

}  // namespace hexrun::cpu
