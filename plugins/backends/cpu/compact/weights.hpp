// Packs the weights of a matmul for the compact kernels. `kernels.hpp` has the layout.
#pragma once

#include "cpu/compact/kernels.hpp"
#include "cpu/plan/compiler.hpp"

namespace hexrun::cpu {

/// Smaller weights stay in a cache, where their size matters little.
inline constexpr int64_t kLeastCompactWeights = 65536;

struct CompactWeights {
  /// The panel that starts at that column.
  std::byte* panel_at(int64_t column) const {
    const int64_t panel = column / width;
    return streams[panel % kWeightStreams].get() + panel / kWeightStreams * panel_bytes;
  }

  /// The panels from that column on. A stream that has none is null.
  PanelStreams streams_at(int64_t column) const {
    PanelStreams starts{};
    for (int64_t i = 0; i < kWeightStreams && column + i * width < columns; ++i) {
      starts[i] = panel_at(column + i * width);
    }
    return starts;
  }

  CompactLayout layout;
  int64_t columns;
  int64_t width;  ///< Of a panel.
  int64_t panel_bytes;
  std::array<std::shared_ptr<std::byte>, kWeightStreams> streams;
  std::vector<float> bias;  ///< Padded to whole panels. It is zeros if the matmul has none.
};

/// The narrowest type that holds each of these floats exactly. Most language models were trained in
/// 16 bits, so their weights fit that even where a file gives them 32.
CompactType narrowest_type(std::span<const float> numbers);

/// Returns an f32 constant as bf16, or null if that would change any element.
std::shared_ptr<const uint16_t> narrow_to_bf16(Value constant);

/// `matrix` is f32[K, N], and each element must fit the type. The bias may be null.
CompactWeights pack_floats(Compiler& compiler, const TensorView& matrix, CompactType type,
                           Value bias);

/// The node's weights must be constants. Codes of 2 bits are stored in 4.
CompactWeights pack_codes(Compiler& compiler, const base::BlockQuantized& node, Value bias);

}  // namespace hexrun::cpu
