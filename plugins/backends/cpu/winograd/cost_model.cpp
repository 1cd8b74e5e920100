#include "cpu/winograd/cost_model.hpp"

#include <cmath>

namespace hexrun::cpu {
namespace {

// These two were measured, for one vector, in the time of one multiply-add of vectors.
constexpr double kTransformCost = 14;
constexpr double kFetchCost = 13;

/// The multiply-adds that are charged for each vector of transformed weights when tile sizes are
/// compared, since those weights take memory: F(6x6, 3x3) stores 7 times the 3x3 filter.
constexpr double kMemoryPenalty = 40;

/// A smaller gain than this is not worth a second copy of the weights.
constexpr double kMaxRelativeCost = 0.8;

/// Networks halve their images as they double their channels, so an unknown extent is taken to be
/// this / sqrt(input channels / KR x output channels).
constexpr double kUsualExtentTimesChannels = 4400;

double real(int64_t count) { return static_cast<double>(count); }

/// Weights are prefetched while others are used, which hides most of the shorter time.
double overlap(double arithmetic, double fetch) {
  return std::max(arithmetic, fetch) + std::min(arithmetic, fetch) / 4;
}

bool suits_filter(const WindowAxis& axis, int64_t filter_size) {
  return axis.size == filter_size && axis.stride == 1 && axis.dilation == 1;
}

}  // namespace

double relative_cost(const GemmKernel& gemm, const WinogradKernel& winograd,
                     const ConvolutionSize& size, double memory_penalty) {
  const int64_t k_steps = divide_up(size.input_channels, gemm.kr);
  const double usual_extent =
      kUsualExtentTimesChannels / std::sqrt(real(k_steps * size.output_channels));
  const auto count_tiles = [&](int64_t side) {
    const auto along = [&](int64_t extent) {
      return is_known(extent) ? real(divide_up(extent, side))
                              : (usual_extent + real(side - 1) / 2) / real(side);
    };
    return real(size.images) * along(size.output.rows) * along(size.output.columns);
  };
  const double input_vectors = real(divide_up(k_steps, gemm.n_multiple));
  const double output_vectors = real(divide_up(size.output_channels, gemm.n_multiple));
  const double weight_vectors = real(k_steps) * output_vectors;
  const double tiles = count_tiles(winograd.output_size());
  const double per_position = weight_vectors * (overlap(tiles, kFetchCost) + memory_penalty) +
                              tiles * (input_vectors + output_vectors) * kTransformCost;
  const double per_tap = weight_vectors * overlap(count_tiles(1), kFetchCost);
  return std::pow(real(winograd.tile_size) / real(winograd.filter_size), 2) * per_position /
         per_tap;
}

const WinogradKernel* choose_winograd(const WinogradTable& table, const GemmKernel& gemm,
                                      Window2d window, const ConvolutionSize& size,
                                      double direct_speedup) {
  const WinogradKernel* best = nullptr;
  double least = INFINITY;
  for (const WinogradKernel& row : table.rows) {
    if (row.dtype != gemm.weight_type || !suits_filter(window.y, row.filter_size) ||
        !suits_filter(window.x, row.filter_size)) {
      continue;
    }
    const bool pays = relative_cost(gemm, row, size) * direct_speedup < kMaxRelativeCost;
    const double penalised = relative_cost(gemm, row, size, kMemoryPenalty);
    if (pays && penalised < least) {
      least = penalised;
      best = &row;
    }
  }
  return best;
}

}  // namespace hexrun::cpu
