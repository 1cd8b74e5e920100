#include "cpu/winograd/outlier_guard.hpp"

#include <bit>
#include <cmath>

namespace hexrun::cpu {
namespace {

/// Whether the energies span more than `kMaxEnergyRange`. Pixels of zeros are left out.
bool has_outlier(const WinogradKernel& winograd, const TileMatrix& energies) {
  float least = kInfinity;
  float most = 0;
  for (const auto& row : std::span(energies).first(winograd.y.tile_size)) {
    for (const float energy : std::span(row).first(winograd.x.tile_size)) {
      least = energy >= kMinReliableEnergy ? std::min(least, energy) : least;
      most = std::max(most, energy);
    }
  }
  return most / kMaxEnergyRange > least;
}

/// The tile's pixels along one axis that lie inside the image.
Range inside_image(int64_t begin, int64_t end, int64_t tile_size) {
  return {std::max<int64_t>(begin, 0), std::min(end, tile_size)};
}

const float* pixel_at(const WinogradTile& tile, int64_t y, int64_t x) {
  return static_cast<const float*>(tile.image) + y * tile.strides.rows + x * tile.strides.columns;
}

bool is_zero(const WinogradTile& tile, const WinogradKernel& winograd) {
  const Range rows = inside_image(tile.begin.rows, tile.end.rows, winograd.y.tile_size);
  const Range columns = inside_image(tile.begin.columns, tile.end.columns, winograd.x.tile_size);
  for (int64_t y = rows.begin; y < rows.end; ++y) {
    for (int64_t x = columns.begin; x < columns.end; ++x) {
      uint32_t bits = 0;
      for (const float value : std::span(pixel_at(tile, y, x), tile.channels)) {
        bits |= std::bit_cast<uint32_t>(value);
      }
      if (std::bit_cast<float>(bits) != 0) {
        return false;
      }
    }
  }
  return true;
}

/// For each output (y, x), the sum over the pixels (i, j) of down[i][y] across[j][x]
/// energies[i][j].
AxisMatrix weighted_sums(const WinogradKernel& winograd, const TileMatrix& energies,
                         const AxisMatrix& down, const AxisMatrix& across) {
  const auto combine = [](int64_t count, const AxisMatrix& rows, const auto& factor_of) {
    std::array<float, kMaxTileOutputs> sums{};
    for (int64_t k = 0; k < count; ++k) {
      const float factor = factor_of(k);
#pragma GCC unroll 8
      for (int x = 0; x < kMaxTileOutputs; ++x) {
        sums[x] += factor * rows[k][x];
      }
    }
    return sums;
  };
  AxisMatrix rows;
  for (int64_t i = 0; i < winograd.y.tile_size; ++i) {
    rows[i] = combine(winograd.x.tile_size, across, [&](int64_t j) { return energies[i][j]; });
  }
  AxisMatrix sums;
  for (int64_t y = 0; y < winograd.y.output_size(); ++y) {
    sums[y] = combine(winograd.y.tile_size, rows, [&](int64_t i) { return down[i][y]; });
  }
  return sums;
}

AxisMatrix windows_along(const WinogradAxis& axis) {
  AxisMatrix windows{};
  for (int64_t output = 0; output < axis.output_size(); ++output) {
    for (int64_t tap = 0; tap < axis.filter_size; ++tap) {
      windows[output * axis.stride + tap][output] = 1;
    }
  }
  return windows;
}

}  // namespace

OutlierGuard::OutlierGuard(const WinogradTable& table, const WinogradKernel& winograd,
                           const ChannelShares& shares)
    : table_(table),
      winograd_(winograd),
      shares_(shares),
      y_windows_(windows_along(winograd.y)),
      x_windows_(windows_along(winograd.x)) {}

// An energy that is not finite makes every sum a NaN or an infinity, even where its factor is 0.
void OutlierGuard::add_spoilt(const WinogradTile& tile, std::span<const float> shares,
                              Extent outputs, OutputMask& mask) const {
  if (is_zero(tile, winograd_)) {
    return;
  }
  const TileMatrix energies = pixel_energies(tile, shares);
  const AxisMatrix noise =
      weighted_sums(winograd_, energies, winograd_.y.error_gains, winograd_.x.error_gains);
  const AxisMatrix signal = has_outlier(winograd_, energies)
                                ? AxisMatrix()
                                : weighted_sums(winograd_, energies, y_windows_, x_windows_);
  const float inverse_limit = 1 / noise_limit(tile.channels);
  for (int64_t y = 0; y < outputs.rows; ++y) {
    for (int64_t x = 0; x < outputs.columns; ++x) {
      const bool is_kept =
          noise[y][x] < kInfinity &&
          signal[y][x] >= std::max(noise[y][x] * inverse_limit, kMinReliableEnergy);
      mask[y] |= (is_kept ? 0 : 1) << x;
    }
  }
}

TileMatrix OutlierGuard::pixel_energies(const WinogradTile& tile,
                                        std::span<const float> shares) const {
  const Range rows = inside_image(tile.begin.rows, tile.end.rows, winograd_.y.tile_size);
  const Range columns = inside_image(tile.begin.columns, tile.end.columns, winograd_.x.tile_size);
  TileMatrix energies{};
  for (int64_t y = rows.begin; y < rows.end && columns.size() > 0; ++y) {
    std::array<const float*, kMaxTileSize> pixels;
    for (int64_t x = columns.begin; x < columns.end; ++x) {
      pixels[x] = pixel_at(tile, y, x);
    }
    table_.pixel_energies(std::span(pixels).subspan(columns.begin, columns.size()), tile.channels,
                          shares.data(), &energies[y][columns.begin]);
  }
  return energies;
}

}  // namespace hexrun::cpu
