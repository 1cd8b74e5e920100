// The guard against outliers. It finds the outputs that Winograd's convolution would get wrong in
// fp32, which the direct convolution then computes again. The rule is this project's own.
//
// A transform mixes a whole tile, so the rounding errors of one large input, such as a no-data
// marker, reach outputs whose windows do not hold it. Let s(c) be channel c's share of the sum of
// the weights' squares, and let the energy of a pixel p be
//
//   e(p) = sum over c of s(c) x(p, c)^2
//
// With `WinogradKernel::error_gains` as gain, an output o passes the full test if
//
//   sum over the tile of gain(py, oy) gain(px, ox) e(p)  <=  limit x sum over o's window of e(p)
//
//   where limit = max(2^20 / (channels + 16), 2^13)
//
// The left side is the variance of the output's error, and the sum on the right is that of a direct
// sum's error. So a window of zeros is kept only if its whole tile is 0, and nothing is kept of a
// tile that is not finite. Nor is anything kept of a tile whose energies span more than 2^20, since
// its outlier may lie under a tiny weight.
//
// Most tiles take a quick test in its place. Every window holds one of a few sample pixels, and a
// tile is *uniform* if each sample has at least 1/256 of the tile's energy. The input transform
// checks this as it goes, and a uniform tile is kept whole. The quick test is looser than the full
// one, so an output beside a sharp peak may be kept at several times the limit. It is not trusted
// for a tile that has a window wholly in the padding, or for dead outputs.
#pragma once

#include "cpu/gemm/packing.hpp"
#include "cpu/winograd/kernels.hpp"

namespace hexrun::cpu {

/// s(c), padded to whole vectors.
struct ChannelShares {
  std::vector<float> main;

  /// Weight decay leaves dead outputs, whose weights are all near 0. If they read channels that the
  /// live outputs ignore, they get these shares, and each tile is checked with both sets.
  /// Otherwise this is empty, and `main` covers all outputs.
  std::vector<float> of_dead_outputs;
};

/// Returns no shares for a filter that must stay direct, which is any of these:
/// - A filter whose weights have few bits, such as a box filter, whose sums of a mask must be
/// exact.
/// - A filter that is masked or pruned, or has a channel that many outputs all but ignore. A
///   window's energy then says little of an output's size.
/// - A filter whose weights are so large that a transform could overflow.
ChannelShares channel_shares(const WeightSource& filter, int64_t lanes);

/// Bit x of entry y stands for a tile's output at (y, x).
using OutputMask = std::array<uint8_t, kMaxTileSize>;

class OutlierGuard {
 public:
  /// All three must outlive the guard.
  OutlierGuard(const WinogradTable& table, const WinogradKernel& winograd,
               const ChannelShares& shares);

  /// Returns which of the tile's first `outputs` are not kept.
  OutputMask spoilt_outputs(const WinogradTile& tile, bool is_uniform, Extent outputs) const {
    // The quick test says nothing of a window that lies wholly in the bottom or right padding.
    const bool is_sure =
        is_uniform && tile.end.rows >= outputs.rows && tile.end.columns >= outputs.columns;
    OutputMask mask{};
    if (!is_sure && winograd_.dtype == HXR_F32) {
      add_spoilt(tile, shares_.main, outputs, mask);
    }
    if (!shares_.of_dead_outputs.empty()) {
      add_spoilt(tile, shares_.of_dead_outputs, outputs, mask);
    }
    return mask;
  }

 private:
  void add_spoilt(const WinogradTile& tile, std::span<const float> shares, Extent outputs,
                  OutputMask& mask) const;
  TileMatrix pixel_energies(const WinogradTile& tile, std::span<const float> shares) const;

  const WinogradTable& table_;
  const WinogradKernel& winograd_;
  const ChannelShares& shares_;
  TileMatrix windows_{};  ///< Entry [input][output] is 1 if the output's window holds the input.
};

}  // namespace hexrun::cpu
