// Finds the results that Winograd's convolution would get wrong, which the direct one then makes.
//
// A transform mixes a whole tile, so the rounding errors of a large input reach results whose
// windows do not hold it. Let a pixel's energy be the sum of its channels' squares, each times the
// share s(c) of the weights' own energy that the channel has:
//
//   e(p) = sum over c of s(c) x(p, c)^2
//
// With `WinogradKernels::gains` as g, a result o is kept if
//
//   sum over the tile of g(py, oy) g(px, ox) e(p)  <=  a limit x sum over o's window of e(p)
//
// The left side is the variance of its error, and the right that of a direct sum's. So a window of
// zeros is never kept unless its whole tile is 0, and nor is a tile that is not finite. Nothing is
// kept of a tile whose energies span more than 2^20, since its outlier may lie under a tiny weight.
//
// Most tiles are spared that. Every window holds one of a few sample pixels, and the input
// transform calls a tile even if each of those has at least 1/256 of its energy. An even tile is
// kept whole.
#pragma once

#include "cpu/compute/packing.hpp"

namespace hexrun::cpu {

/// s(c), padded to whole vectors.
struct ChannelShares {
  std::vector<float> main;

  /// Weight decay leaves dead outputs, whose weights are all near 0. If they read channels that the
  /// live outputs ignore, they get these shares, and each tile is checked with both sets.
  /// Otherwise this is empty, and `main` covers all outputs.
  std::vector<float> of_dead_outputs;
};

/// There are none for a filter that must stay direct:
/// - One that counts. An output's weights have so few bits that its sums of a mask are exact.
/// - One that is masked or pruned, or has a channel that many outputs all but ignore. A window's
///   energy then says little of an output's size.
/// - One whose weights are so large that a transform could overflow.
ChannelShares channel_shares(const Kernels& kernels, const WeightSource& filter);

/// Bit x of entry y stands for a tile's result at (y, x).
using ResultSet = std::array<uint8_t, kLargestSide>;

class WinogradGuard {
 public:
  WinogradGuard(const Kernels& kernels, const WinogradKernels& transforms,
                const ChannelShares& shares);

  /// Those of the tile's first `results` that are not kept.
  ResultSet spoilt(const WinogradTile& tile, bool is_even, Extent results) const {
    // A window that is all padding holds no sample.
    const bool is_sure =
        is_even && tile.end.rows >= results.rows && tile.end.columns >= results.columns;
    ResultSet set{};
    if (!is_sure && !is_integer(transforms_.word)) {
      examine(tile, shares_.main, results, set);
    }
    if (!shares_.of_dead_outputs.empty()) {
      examine(tile, shares_.of_dead_outputs, results, set);
    }
    return set;
  }

 private:
  /// Adds to `set`.
  void examine(const WinogradTile& tile, std::span<const float> shares, Extent results,
               ResultSet& set) const;
  Square energies(const WinogradTile& tile, std::span<const float> shares) const;

  const Kernels& kernels_;
  const WinogradKernels& transforms_;
  const ChannelShares& shares_;
  Square windows_{};  ///< Like the gains: 1 where an output's window holds an input.
};

}  // namespace hexrun::cpu
