// The guard against outliers. It finds the outputs that Winograd's convolution would get wrong in
// fp32, which the direct convolution then computes again. common/outlier_rule.hpp has the full
// test.
//
// Most tiles take a quick test in its place. Every window holds one of a few sample pixels, and a
// tile is *uniform* if each sample has at least 1/256 of the tile's energy, or 1/64 along one axis,
// and one other pixel has 2^-20 of it. The input transform checks this as it goes, and a uniform
// tile is kept whole. The quick test is looser than the full one, so an output beside a sharp peak
// may be kept at several times the limit. It is not trusted for a tile that has a window wholly in
// the padding, or for dead outputs.
#pragma once

#include "common/outlier_rule.hpp"
#include "cpu/gemm/packing.hpp"
#include "cpu/winograd/kernels.hpp"

namespace hexrun::cpu {

/// Bit x of entry y stands for a tile's output at (y, x).
using OutputMask = std::array<uint8_t, kMaxTileOutputs>;

/// A number for each pixel of a tile, as [y][x].
using TileMatrix = std::array<std::array<float, kMaxTileSize>, kMaxTileSize>;

class OutlierGuard {
 public:
  /// All three must outlive the guard.
  OutlierGuard(const WinogradTable& table, const WinogradKernel& winograd,
               const ChannelShares& shares);

  /// Returns which of the tile's first `outputs` are not kept.
  OutputMask spoilt_outputs(const WinogradTile& tile, bool is_uniform, Extent outputs) const {
    // The quick test says nothing of a window that lies wholly in the bottom or right padding.
    const bool is_sure = is_uniform && tile.end.rows > (outputs.rows - 1) * winograd_.y.stride &&
                         tile.end.columns > (outputs.columns - 1) * winograd_.x.stride;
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

  // An entry of these is 1 if the output's window holds the input.
  AxisMatrix y_windows_;
  AxisMatrix x_windows_;
};

}  // namespace hexrun::cpu
