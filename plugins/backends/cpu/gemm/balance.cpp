#include "cpu/gemm/balance.hpp"

#include <cmath>
#include <numeric>
#include <ranges>

namespace hexrun::cpu {
namespace {

/// A factor lies within this of 1, so that no product of them overflows. Only the weights of a dead
/// channel are further from the others.
constexpr int kMaxExponent = 40;

/// Such a row or column has less than this energy.
constexpr double kDeadEnergy = 0x1p-80;

/// A balanced weight under this size is all but ignored.
constexpr float kNegligibleWeight = 0x1p-10F;

/// A row of A with fewer large elements than this could meet only small weights by chance.
constexpr float kLeastParticipation = 8;

/// The power of two that is nearest to the root of an energy.
float root_of(double energy) {
  const int exponent = energy > 0 ? (std::ilogb(energy) + 1) >> 1 : -kMaxExponent;
  return std::ldexp(1.0F, std::clamp(exponent, -kMaxExponent, kMaxExponent));
}

class Balancer {
 public:
  Balancer(const PackedWeights& weights, Extent extent)
      : weights_(weights),
        extent_(extent),
        nr_(weights.kernel->nr),
        width_(packed_n(*weights.kernel, extent.columns)),
        balance_{padded(extent.rows), padded(extent.rows), padded(width_), padded(width_)},
        energies_(width_),
        ignored_rows_(width_),
        is_live_row_(extent.rows) {
    std::fill_n(balance_.row_factors.begin(), extent.rows, 1);
  }

  std::optional<Balance> run() && {
    // The rows' sizes are measured with the columns at one size, and then the columns' again.
    const std::vector<double> row_energies =
        sum_over_panels([&](const Panel& panel, std::span<float> rows) {
          scale_columns(panel);
          add_row_energies(panel, rows);
        });
    const double strongest = std::ranges::max(energies_);
    if (!std::isfinite(std::reduce(energies_.begin(), energies_.end())) ||
        std::abs(std::log2(strongest)) > kMaxExponent) {
      return std::nullopt;
    }
    std::vector<float> is_live(width_);
    std::ranges::transform(energies_, is_live.begin(),
                           [](double energy) { return energy > kDeadEnergy; });
    scale_rows(row_energies);

    std::atomic<bool> stays_plain = false;
    const std::vector<double> ignoring =
        sum_over_panels([&](const Panel& panel, std::span<float> rows) {
          scale_columns(panel);
          if (!count_ignored(panel, &is_live[panel.first], rows)) {
            stays_plain = true;
          }
        });
    if (stays_plain || 4 * std::ranges::max(ignoring) > static_cast<double>(extent_.columns)) {
      return std::nullopt;
    }
    balance_.least_participation = kLeastParticipation + 2 * std::ranges::max(ignored_rows_);
    std::erase_if(energies_, [](double energy) { return energy < 0x1p-100; });
    std::ranges::sort(energies_);
    balance_.has_twin_columns = 2 * std::ranges::unique(energies_).size() >= energies_.size();
    return std::move(balance_);
  }

 private:
  struct Panel {
    const float* weights;
    int64_t first;
    int64_t width;
  };

  static std::vector<float> padded(int64_t count) { return std::vector<float>(count + 2 * kMaxNr); }

  /// Calls `visit(panel, rows)`, which adds a number for each row. The sums do not depend on the
  /// threads.
  template <class Visit>
  std::vector<double> sum_over_panels(const Visit& visit) const {
    constexpr int64_t kTasks = 8;
    std::vector<std::vector<float>> parts(kTasks, std::vector<float>(extent_.rows));
    sdk::parallel_for(kTasks, [&](int64_t task, size_t) {
      const Range panels = part_of(divide_up(width_, nr_), task, kTasks);
      for (int64_t first = panels.begin * nr_; first < panels.end * nr_; first += nr_) {
        visit(Panel{weights_.panels().as<float>() + first * extent_.rows, first,
                    std::min(nr_, width_ - first)},
              parts[task]);
      }
    });
    std::vector<double> sums(extent_.rows);
    for (const std::vector<float>& part : parts) {
      std::ranges::transform(sums, part, sums.begin(), std::plus());
    }
    return sums;
  }

  void add_row_energies(const Panel& panel, std::span<float> rows) const {
    const float* factors = &balance_.column_factors[panel.first];
    for (int64_t k = 0; k < extent_.rows; ++k) {
      const float* row = panel.weights + k * panel.width;
      float sum = 0;
#pragma omp simd reduction(+ : sum)
      for (int64_t n = 0; n < panel.width; ++n) {
        const float x = std::abs(row[n]) * factors[n] + 0x1p-60F;
        sum += x * x;
      }
      rows[k] += sum;
    }
  }

  void scale_columns(const Panel& panel) {
    std::array<float, kMaxNr> sums{};
    std::array<float, kMaxNr> magnitudes{};
    for (int64_t k = 0; k < extent_.rows; ++k) {
      const float* row = panel.weights + k * panel.width;
      const float factor = balance_.row_factors[k];
#pragma omp simd
      for (int64_t n = 0; n < panel.width; ++n) {
        // The floor keeps the square from being subnormal, which would be slow.
        const float x = std::abs(row[n]) * factor;
        sums[n] += (x + 0x1p-60F) * (x + 0x1p-60F);
        magnitudes[n] += x;
      }
    }
    for (int64_t n = 0; n < panel.width; ++n) {
      const double energy = energies_[panel.first + n] =
          sums[n] / static_cast<double>(extent_.rows);
      balance_.column_factors[panel.first + n] = magnitudes[n] > 0 ? 1 / root_of(energy) : 0;
      balance_.column_scales[panel.first + n] = magnitudes[n] > 0 ? root_of(energy) : 0;
    }
  }

  /// Every other pair gets a minus sign. The products a0 x a1 of inputs that are all positive, as
  /// after a ReLU, then mostly cancel, which keeps the sums and their errors small.
  void scale_rows(std::span<const double> energies) {
    for (int64_t k = 0; k < extent_.rows; ++k) {
      const double energy = energies[k] / static_cast<double>(extent_.columns);
      is_live_row_[k] = energy > kDeadEnergy;
      balance_.input_factors[k] = (k % 8 == 1 ? -1.0F : 1.0F) * root_of(energy);
      balance_.row_factors[k] = 1 / balance_.input_factors[k];
    }
  }

  /// Counts, for each live row, the live columns that ignore it. Returns false if one of those
  /// ignores many rows, or has few bits.
  bool count_ignored(const Panel& panel, const float* is_live, std::span<float> rows) {
    const float* factors = &balance_.column_factors[panel.first];
    std::array<float, kMaxNr> ignored{};
    for (int64_t k = 0; k < extent_.rows; ++k) {
      const float* row = panel.weights + k * panel.width;
      const float least =
          is_live_row_[k] ? kNegligibleWeight * std::abs(balance_.input_factors[k]) : 0;
      float count = 0;
#pragma omp simd reduction(+ : count)
      for (int64_t n = 0; n < panel.width; ++n) {
        const float weight = is_live[n];
        const float one = std::abs(row[n]) * factors[n] < least ? weight : 0;
        ignored[n] += one;
        count += one;
      }
      rows[k] += count;
    }
    std::copy_n(ignored.begin(), panel.width, &ignored_rows_[panel.first]);
    for (int64_t n = 0; n < panel.width; ++n) {
      if (is_live[n] != 0 &&
          (8 * ignored[n] > static_cast<float>(extent_.rows) || has_few_bits(panel, n))) {
        return false;
      }
    }
    return true;
  }

  /// Whether all of a column's weights are multiples of a power of two that is not far under their
  /// size.
  bool has_few_bits(const Panel& panel, int64_t n) const {
    const float factor = 0x1p8F * balance_.column_factors[panel.first + n];
    return std::ranges::all_of(std::views::iota(int64_t{0}, extent_.rows), [&](int64_t k) {
      const float steps = panel.weights[k * panel.width + n] * factor;
      return steps == std::trunc(steps);
    });
  }

  const PackedWeights& weights_;
  Extent extent_;
  int64_t nr_;
  int64_t width_;
  Balance balance_;
  std::vector<double> energies_;     ///< Each column's mean square.
  std::vector<float> ignored_rows_;  ///< How many live rows each column ignores.
  std::vector<bool> is_live_row_;
};

}  // namespace

std::optional<Balance> balance_of(const PackedWeights& weights, Extent extent) {
  return Balancer(weights, extent).run();
}

}  // namespace hexrun::cpu
