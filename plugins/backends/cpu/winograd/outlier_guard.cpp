#include "cpu/winograd/outlier_guard.hpp"

#include <bit>
#include <cmath>

namespace hexrun::cpu {
namespace {

/// The limit of the rule. A longer sum has larger errors of its own, and so leaves less room. The
/// corners of an 8 x 8 tile of equal pixels come to at most about half of the lowest limit.
float noise_limit(int64_t channels) {
  return std::max(0x1p20F / static_cast<float>(channels + 16), 0x1p13F);
}

/// With a finite energy, inputs are under 2^64. Products with weights of less energy stay finite.
constexpr double kMaxWeightEnergy = 0x1p64;

/// An output whose weights have less than this part of the strongest one's energy is dead.
constexpr double kDeadShare = 1e-6;

/// A tile whose pixels' energies differ by more than this holds an outlier.
constexpr float kMaxEnergyRange = 0x1p20F;

/// The weights of one output channel. Their energy is the sum of their squares.
class OutputWeights {
 public:
  OutputWeights(const WeightSource& filter, int64_t index)
      : layout_(&filter.layout),
        first_(filter.weights.as<float>() + index * layout_->n_stride),
        shares_(layout_->k) {
    std::vector<double> energies(layout_->k);
    double total = 0;
    bool has_zeros = false;
    for (int64_t channel = 0; channel < layout_->k; ++channel) {
      double energy = 0;
      for (const int64_t tap : layout_->tap_offsets) {
        energy += at(channel, tap) * at(channel, tap);
        has_zeros |= at(channel, tap) == 0;
      }
      total += energies[channel] = energy;
    }
    energy_ = total;
    has_zeros_ = has_zeros;
    const double inverse = total > 0 ? 1 / total : 0;
    std::ranges::transform(energies, shares_.begin(),
                           [=](double energy) { return static_cast<float>(energy * inverse); });
  }

  double energy() const { return energy_; }

  /// Each channel's share of that energy.
  std::span<const float> shares() const { return shares_; }

  /// Whether all the weights are multiples of a power of two that is not far under their norm.
  bool has_few_bits() const {
    constexpr int kFewBits = 12;
    const double factor = std::ldexp(1.0, kFewBits - std::ilogb(std::sqrt(energy_)));
    for (int64_t channel = 0; channel < layout_->k; ++channel) {
      for (const int64_t tap : layout_->tap_offsets) {
        if (const double steps = at(channel, tap) * factor; steps != std::trunc(steps)) {
          return false;
        }
      }
    }
    return true;
  }

  /// The part of a window's energy that lies under its weights of 0.
  double ignored(std::span<const float> shares) const {
    double total = 0;
    for (int64_t channel = 0; has_zeros_ && channel < layout_->k; ++channel) {
      for (const int64_t tap : layout_->tap_offsets) {
        total += at(channel, tap) == 0 ? shares[channel] : 0;
      }
    }
    return total / static_cast<double>(layout_->tap_offsets.size());
  }

 private:
  double at(int64_t channel, int64_t tap) const {
    return first_[channel * layout_->k_stride + tap];
  }

  const MatrixLayout* layout_;
  const float* first_;
  std::vector<float> shares_;
  double energy_ = 0;
  bool has_zeros_ = false;
};

std::vector<float> mean_shares(std::span<const OutputWeights> columns, int64_t padded_channels) {
  std::vector<float> means(padded_channels);
  const float weight = 1 / static_cast<float>(columns.size());
  for (const OutputWeights& column : columns) {
    std::ranges::transform(column.shares(), means, means.begin(),
                           [=](float share, float mean) { return mean + share * weight; });
  }
  flush_subnormals(means);
  return means;
}

/// Whether a channel that matters to the filter is next to nothing for many of its outputs. Large
/// values there would hide those outputs' errors.
bool has_neglected_channel(std::span<const float> shares, std::span<const OutputWeights> live,
                           const MatrixLayout& layout) {
  constexpr float kNegligible = 0x1p-16F;
  std::vector<int64_t> neglecting(layout.k);
  for (const OutputWeights& column : live) {
    for (int64_t channel = 0; channel < layout.k; ++channel) {
      neglecting[channel] += column.shares()[channel] < kNegligible * shares[channel] ? 1 : 0;
    }
  }
  for (int64_t channel = 0; channel < layout.k; ++channel) {
    if (shares[channel] * static_cast<float>(16 * layout.k) > 1 &&
        4 * neglecting[channel] > layout.n) {
      return true;
    }
  }
  return false;
}

/// Whether the energies span more than `kMaxEnergyRange`. Pixels of zeros are left out.
bool has_outlier(const TileMatrix& energies) {
  float least = kInfinity;
  float most = 0;
  for (const auto& row : energies) {
    for (const float energy : row) {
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

bool is_zero(const WinogradTile& tile, int64_t tile_size) {
  const Range rows = inside_image(tile.begin.rows, tile.end.rows, tile_size);
  const Range columns = inside_image(tile.begin.columns, tile.end.columns, tile_size);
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

/// For each output (y, x), the sum over the pixels (i, j) of along[i][y] along[j][x]
/// energies[i][j].
TileMatrix weighted_sums(const TileMatrix& energies, const TileMatrix& along) {
  const auto transposed_product = [](const TileMatrix& left, const TileMatrix& right) {
    TileMatrix product;
    for (int row = 0; row < kMaxTileSize; ++row) {
      std::array<float, kMaxTileSize> sums{};
#pragma GCC unroll 8
      for (int k = 0; k < kMaxTileSize; ++k) {
#pragma GCC unroll 8
        for (int column = 0; column < kMaxTileSize; ++column) {
          sums[column] += left[k][row] * right[k][column];
        }
      }
      product[row] = sums;
    }
    return product;
  };
  return transposed_product(transposed_product(energies, along), along);
}

}  // namespace

ChannelShares channel_shares(const WeightSource& filter, int64_t lanes) {
  constexpr double kMaxIgnored = 1.0 / 64;
  const MatrixLayout& layout = filter.layout;
  std::vector<OutputWeights> columns;
  double strongest = 0;
  for (int64_t index = 0; index < layout.n; ++index) {
    const double energy = columns.emplace_back(filter, index).energy();
    if (!(energy < kMaxWeightEnergy)) {
      return {};
    }
    strongest = std::max(strongest, energy);
  }
  const std::span<const OutputWeights> dead = std::ranges::partition(
      columns,
      [=](const OutputWeights& column) { return column.energy() > kDeadShare * strongest; });
  const auto live = std::span(columns).first(columns.size() - dead.size());
  const int64_t padded = round_up(layout.k, lanes);
  ChannelShares shares{mean_shares(columns, padded)};
  if (has_neglected_channel(shares.main, live, layout)) {
    shares = {mean_shares(live, padded), mean_shares(dead, padded)};
    if (has_neglected_channel(shares.main, live, layout)) {
      return {};
    }
  }
  const bool stays_direct = std::ranges::any_of(live, [&](const OutputWeights& column) {
    return column.has_few_bits() || column.ignored(shares.main) > kMaxIgnored;
  });
  return stays_direct ? ChannelShares() : shares;
}

OutlierGuard::OutlierGuard(const WinogradTable& table, const WinogradKernel& winograd,
                           const ChannelShares& shares)
    : table_(table), winograd_(winograd), shares_(shares) {
  for (int64_t output = 0; output + winograd.filter_size <= winograd.tile_size; ++output) {
    for (int64_t tap = 0; tap < winograd.filter_size; ++tap) {
      windows_[output + tap][output] = 1;
    }
  }
}

// An energy that is not finite makes every sum a NaN or an infinity, even where its factor is 0.
void OutlierGuard::add_spoilt(const WinogradTile& tile, std::span<const float> shares,
                              Extent outputs, OutputMask& mask) const {
  if (is_zero(tile, winograd_.tile_size)) {
    return;
  }
  const TileMatrix energies = pixel_energies(tile, shares);
  const TileMatrix noise = weighted_sums(energies, winograd_.error_gains);
  const TileMatrix signal =
      has_outlier(energies) ? TileMatrix() : weighted_sums(energies, windows_);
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
  const Range rows = inside_image(tile.begin.rows, tile.end.rows, winograd_.tile_size);
  const Range columns = inside_image(tile.begin.columns, tile.end.columns, winograd_.tile_size);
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
