#include "cpu/compute/winograd_guard.hpp"

#include <bit>
#include <cmath>

namespace hexrun::cpu {
namespace {

/// A longer sum has larger errors, and so leaves less room for noise. The corners of a uniform tile
/// of 8 x 8 come to about half of the least limit.
float most_noise(int64_t channels) {
  return std::max(0x1p20F / static_cast<float>(channels + 16), 0x1p13F);
}

/// With a finite energy, inputs are under 2^64. Products with weights of less energy stay finite.
constexpr double kMostWeightEnergy = 0x1p64;

/// An output whose weights have less than this part of the strongest one's energy is dead.
constexpr double kDead = 1e-6;

/// A tile whose pixels' energies differ by more than this holds an outlier.
constexpr float kWidestRange = 0x1p20F;

/// The weights of one output.
class Column {
 public:
  Column(const WeightSource& filter, int64_t index)
      : layout_(&filter.layout),
        first_(filter.weights + index * layout_->column_stride),
        shares_(layout_->depth) {
    std::vector<double> energies(layout_->depth);
    double total = 0;
    bool has_zeros = false;
    for (int64_t channel = 0; channel < layout_->depth; ++channel) {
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

  /// Each channel's part of that energy.
  std::span<const float> shares() const { return shares_; }

  /// Whether all are multiples of a power of two that is not far under their norm.
  bool has_few_bits() const {
    constexpr int kFewBits = 12;
    const double factor = std::ldexp(1.0, kFewBits - std::ilogb(std::sqrt(energy_)));
    for (int64_t channel = 0; channel < layout_->depth; ++channel) {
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
    for (int64_t channel = 0; has_zeros_ && channel < layout_->depth; ++channel) {
      for (const int64_t tap : layout_->tap_offsets) {
        total += at(channel, tap) == 0 ? shares[channel] : 0;
      }
    }
    return total / static_cast<double>(layout_->tap_offsets.size());
  }

 private:
  double at(int64_t channel, int64_t tap) const {
    return first_[channel * layout_->depth_stride + tap];
  }

  const MatrixLayout* layout_;
  const float* first_;
  std::vector<float> shares_;
  double energy_ = 0;
  bool has_zeros_ = false;
};

std::vector<float> mean_shares(std::span<const Column> columns, int64_t padded_channels) {
  std::vector<float> means(padded_channels);
  const float weight = 1 / static_cast<float>(columns.size());
  for (const Column& column : columns) {
    std::ranges::transform(column.shares(), means, means.begin(),
                           [=](float share, float mean) { return mean + share * weight; });
  }
  zero_subnormals(means);
  return means;
}

/// Whether a channel that matters to the filter is next to nothing for many of its outputs. Large
/// values there would hide those outputs' errors.
bool has_slighted_channel(std::span<const float> shares, std::span<const Column> live,
                          const MatrixLayout& layout) {
  constexpr float kSlight = 0x1p-16F;
  std::vector<int64_t> slights(layout.depth);
  for (const Column& column : live) {
    for (int64_t channel = 0; channel < layout.depth; ++channel) {
      slights[channel] += column.shares()[channel] < kSlight * shares[channel] ? 1 : 0;
    }
  }
  for (int64_t channel = 0; channel < layout.depth; ++channel) {
    if (shares[channel] * static_cast<float>(16 * layout.depth) > 1 &&
        4 * slights[channel] > layout.columns) {
      return true;
    }
  }
  return false;
}

/// Pixels of zeros are left out.
bool has_outlier(const Square& energies) {
  float least = kInfinity;
  float most = 0;
  for (const auto& row : energies) {
    for (const float energy : row) {
      least = energy >= kLeastSureEnergy ? std::min(least, energy) : least;
      most = std::max(most, energy);
    }
  }
  return most / kWidestRange > least;
}

Range existing(int64_t begin, int64_t end, int64_t side) {
  return {std::max<int64_t>(begin, 0), std::min(end, side)};
}

const float* pixel_at(const WinogradTile& tile, int64_t y, int64_t x) {
  return tile.image + y * tile.steps.rows + x * tile.steps.columns;
}

bool is_zero(const WinogradTile& tile, int64_t side) {
  const Range rows = existing(tile.begin.rows, tile.end.rows, side);
  const Range columns = existing(tile.begin.columns, tile.end.columns, side);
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

/// For each output (y, x), the sum over the cells (i, j) of along[i][y] along[j][x] cells[i][j].
Square spread(const Square& cells, const Square& along) {
  const auto transposed_product = [](const Square& left, const Square& right) {
    Square product;
    for (int row = 0; row < kLargestSide; ++row) {
      std::array<float, kLargestSide> sums{};
#pragma GCC unroll 8
      for (int k = 0; k < kLargestSide; ++k) {
#pragma GCC unroll 8
        for (int column = 0; column < kLargestSide; ++column) {
          sums[column] += left[k][row] * right[k][column];
        }
      }
      product[row] = sums;
    }
    return product;
  };
  return transposed_product(transposed_product(cells, along), along);
}

}  // namespace

ChannelShares channel_shares(const Kernels& kernels, const WeightSource& filter) {
  constexpr double kMostIgnored = 1.0 / 64;
  const MatrixLayout& layout = filter.layout;
  std::vector<Column> columns;
  double strongest = 0;
  for (int64_t index = 0; index < layout.columns; ++index) {
    const double energy = columns.emplace_back(filter, index).energy();
    if (!(energy < kMostWeightEnergy)) {
      return {};
    }
    strongest = std::max(strongest, energy);
  }
  const std::span<const Column> dead = std::ranges::partition(
      columns, [=](const Column& column) { return column.energy() > kDead * strongest; });
  const auto live = std::span(columns).first(columns.size() - dead.size());
  const int64_t padded = padded_columns(kernels, layout.depth);
  ChannelShares shares{mean_shares(columns, padded)};
  if (has_slighted_channel(shares.main, live, layout)) {
    shares = {mean_shares(live, padded), mean_shares(dead, padded)};
    if (has_slighted_channel(shares.main, live, layout)) {
      return {};
    }
  }
  const bool stays_direct = std::ranges::any_of(live, [&](const Column& column) {
    return column.has_few_bits() || column.ignored(shares.main) > kMostIgnored;
  });
  return stays_direct ? ChannelShares() : shares;
}

WinogradGuard::WinogradGuard(const Kernels& kernels, const WinogradKernels& transforms,
                             const ChannelShares& shares)
    : kernels_(kernels), transforms_(transforms), shares_(shares) {
  for (int64_t output = 0; output + transforms.taps <= transforms.side; ++output) {
    for (int64_t tap = 0; tap < transforms.taps; ++tap) {
      windows_[output + tap][output] = 1;
    }
  }
}

// An energy that is not finite makes every sum a NaN or an infinity, even where its factor is 0.
void WinogradGuard::examine(const WinogradTile& tile, std::span<const float> shares, Extent results,
                            ResultSet& set) const {
  if (is_zero(tile, transforms_.side)) {
    return;
  }
  const Square cells = energies(tile, shares);
  const Square noise = spread(cells, transforms_.gains);
  const Square signal = has_outlier(cells) ? Square() : spread(cells, windows_);
  const float part = 1 / most_noise(tile.channels);
  for (int64_t y = 0; y < results.rows; ++y) {
    for (int64_t x = 0; x < results.columns; ++x) {
      const bool is_kept =
          noise[y][x] < kInfinity && signal[y][x] >= std::max(noise[y][x] * part, kLeastSureEnergy);
      set[y] |= (is_kept ? 0 : 1) << x;
    }
  }
}

Square WinogradGuard::energies(const WinogradTile& tile, std::span<const float> shares) const {
  const Range rows = existing(tile.begin.rows, tile.end.rows, transforms_.side);
  const Range columns = existing(tile.begin.columns, tile.end.columns, transforms_.side);
  Square cells{};
  for (int64_t y = rows.begin; y < rows.end && columns.size() > 0; ++y) {
    std::array<const float*, kLargestSide> pixels;
    for (int64_t x = columns.begin; x < columns.end; ++x) {
      pixels[x] = pixel_at(tile, y, x);
    }
    kernels_.energies(std::span(pixels).subspan(columns.begin, columns.size()), tile.channels,
                      shares.data(), &cells[y][columns.begin]);
  }
  return cells;
}

}  // namespace hexrun::cpu
