#include "cpu/winograd/cost_model.hpp"

#include <cmath>

namespace hexrun::cpu {
namespace {

// These were measured, for one vector, in the time of one multiply-add of vectors.
constexpr double kTransformCost = 14;
constexpr double kOneAxisTransformCost = 12;
constexpr double kPolyphaseTransformCost = 9;
constexpr double kFetchCost = 13;

/// The multiply-adds that are charged for each vector of transformed weights when tile sizes are
/// compared, since those weights take memory: F(6x6, 3x3) stores 7 times the 3x3 filter.
constexpr double kMemoryPenalty = 40;
constexpr double kOneAxisMemoryPenalty = 30;

/// A smaller gain than this is not worth a second copy of the weights.
constexpr double kMaxRelativeCost = 0.8;

/// Networks halve their images as they double their channels, so an unknown extent is taken to be
/// this / sqrt(input channels / KR x output channels x stride).
constexpr double kUsualExtentTimesChannels = 4400;

/// A signal, which is an image of one row, is taken to be this many times as long.
constexpr double kSignalLengthFactor = 16;

double real(int64_t count) { return static_cast<double>(count); }

/// Weights are prefetched while others are used, which hides most of the shorter time.
double overlap(double arithmetic, double fetch) {
  return std::max(arithmetic, fetch) + std::min(arithmetic, fetch) / 4;
}

bool suits_filter(const WindowAxis& window, const WinogradAxis& axis) {
  return window.size == axis.filter_size && window.stride == axis.stride &&
         (window.stride == 1 || window.dilation == 1);
}

double transform_cost(const WinogradKernel& winograd) {
  if (winograd.x.stride > 1) {
    return kPolyphaseTransformCost;
  }
  return winograd.is_one_axis() ? kOneAxisTransformCost : kTransformCost;
}

/// The share of a window's taps that are not on padding. The direct convolution skips most others.
double share_inside(const WindowAxis& window, int64_t extent) {
  const int64_t reach = window.span() / 2;
  return !is_known(extent) || window.dilation == 1
             ? 1
             : std::max(1 - real(reach) / real(2 * extent), 0.5);
}

}  // namespace

double relative_cost(const GemmKernel& gemm, const WinogradKernel& winograd, Window2d window,
                     const ConvolutionSize& size, double memory_penalty) {
  const int64_t k_steps = divide_up(size.input_channels, gemm.kr);
  const double usual_extent = kUsualExtentTimesChannels /
                              std::sqrt(real(k_steps * size.output_channels * window.x.stride)) *
                              (size.output.rows == 1 ? kSignalLengthFactor : 1);
  const Tiling tiling(winograd, window);
  double tiles = real(size.images);
  double pixels = tiles;
  double taps = 1;
  for (const TiledAxis& along : {tiling.y, tiling.x}) {
    const int64_t extent = along.axis == kHeight ? size.output.rows : size.output.columns;
    tiles *= is_known(extent) ? real(along.count_tiles(extent))
                              : (usual_extent + real(along.period() - along.window.dilation) / 2) /
                                    real(along.outputs);
    pixels *= is_known(extent) ? real(extent) : usual_extent;
    taps *= real(along.window.size) * share_inside(along.window, extent);
  }
  const double input_vectors = real(divide_up(k_steps, gemm.n_multiple));
  const double output_vectors = real(divide_up(size.output_channels, gemm.n_multiple));
  const double weight_vectors = real(k_steps) * output_vectors;
  const double transform = transform_cost(winograd);
  const double stored = real(winograd.matrices()) / real(winograd.positions());
  const double per_position =
      weight_vectors * (overlap(tiles, stored * kFetchCost) + stored * memory_penalty) +
      tiles * (input_vectors + output_vectors) * transform;
  return real(winograd.positions()) * per_position /
         (taps * weight_vectors * overlap(pixels, kFetchCost));
}

const WinogradKernel* choose_winograd(const WinogradTable& table, const GemmKernel& gemm,
                                      Window2d window, const ConvolutionSize& size,
                                      double direct_speedup) {
  const WinogradKernel* best = nullptr;
  double least = INFINITY;
  for (const WinogradKernel& row : table.rows) {
    const Tiling tiling(row, window);
    if (row.dtype != gemm.weight_type || !suits_filter(tiling.y.window, row.y) ||
        !suits_filter(tiling.x.window, row.x)) {
      continue;
    }
    // A form for one axis or for stride 2 gains less, so it must pay for its memory too.
    const double penalty = row.is_one_axis() ? kOneAxisMemoryPenalty : kMemoryPenalty;
    const double penalised = relative_cost(gemm, row, window, size, penalty);
    const double cost = row.is_one_axis() ? penalised : relative_cost(gemm, row, window, size);
    const bool pays = cost * direct_speedup < kMaxRelativeCost &&
                      (row.x.stride == 1 || penalised * direct_speedup < 1);
    if (pays && penalised < least) {
      least = penalised;
      best = &row;
    }
  }
  return best;
}

}  // namespace hexrun::cpu
