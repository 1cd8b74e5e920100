// Transforms a filter for Winograd's convolution, at load: U = G g G^T.
#pragma once

#include "cpu/gemm/packing.hpp"
#include "cpu/winograd/outlier_guard.hpp"

namespace hexrun::cpu {

struct WinogradWeights {
  const WinogradKernel* kernel = nullptr;  ///< This is null if the convolution stays direct.

  /// The kernel's `matrices`, each of K x N and packed for the GEMM.
  std::shared_ptr<void> transformed;

  ChannelShares shares;  ///< Integers need no guard, and have none.
};

/// `packed` is `source`, packed for the direct convolution. The result has no kernel if the
/// outlier guard cannot vouch for these fp32 weights. int16 weights must pass `is_exact_in_int16`.
WinogradWeights transform_filter(WeightMemory& memory, const WeightSource& source,
                                 const PackedWeights& packed, const WinogradKernel& winograd);

/// Whether the transforms of int16 weights, as [output][tap][k], fit 16 bits, and no 8-bit input,
/// less its zero point, could make a sum reach 2^25. See `transforms_int16-inl.hpp`.
bool is_exact_in_int16(std::span<const int16_t> weights, int64_t outputs);

}  // namespace hexrun::cpu
