#include "cpu/compute/winograd_weights.hpp"

#include <cmath>

namespace hexrun::cpu {
namespace {

// Measured costs for a vector, in the time of one multiply-add of vectors.
constexpr double kTransformCost = 14;
constexpr double kMemoryCost = 13;

/// A larger tile must also earn the room that its weights take.
constexpr double kRent = 40;

/// A smaller gain is not worth a second copy of the weights.
constexpr double kWorthwhile = 0.8;

/// Networks halve their images as they double their channels, so unknown extents are taken to be
/// this over the number of channels.
constexpr double kUsualExtentByChannels = 4400;

double real(int64_t count) { return static_cast<double>(count); }

/// Weights are fetched while others are used, which hides most of the shorter time.
double overlapped(double arithmetic, double memory) {
  return std::max(arithmetic, memory) + std::min(arithmetic, memory) / 4;
}

bool is_dense(const WindowAxis& axis, int64_t taps) {
  return axis.size == taps && axis.stride == 1 && axis.dilation == 1;
}

}  // namespace

double relative_cost(const Kernels& kernels, const WinogradKernels& transforms,
                     const ConvolutionSize& size, double rent) {
  const double usual = kUsualExtentByChannels / std::sqrt(real(size.channels * size.columns));
  const auto count_squares = [&](int64_t side) {
    const auto along = [&](int64_t extent) {
      return is_known(extent) ? real(divide_up(extent, side))
                              : (usual + real(side - 1) / 2) / real(side);
    };
    return real(size.images) * along(size.output.rows) * along(size.output.columns);
  };
  const double vectors = real(divide_up(size.columns, kernels.lanes));
  const double matrix = real(size.channels) * vectors;
  const double tiles = count_squares(transforms.side - transforms.taps + 1);
  const double transformed = tiles * (real(divide_up(size.channels, kernels.lanes)) + vectors);
  const double at_point =
      matrix * (overlapped(tiles, kMemoryCost) + rent) + transformed * kTransformCost;
  const double at_tap = matrix * overlapped(count_squares(1), kMemoryCost);
  return std::pow(real(transforms.side) / real(transforms.taps), 2) * at_point / at_tap;
}

const WinogradKernels* choose_transforms(const Kernels& kernels, Word word, Window2d window,
                                         const ConvolutionSize& size, double rival_gain) {
  const WinogradKernels* best = nullptr;
  double least = INFINITY;
  for (const WinogradKernels& transforms : kernels.winograd) {
    if (transforms.word == word && is_dense(window.y, transforms.taps) &&
        is_dense(window.x, transforms.taps)) {
      const double cost = relative_cost(kernels, transforms, size) * rival_gain;
      const double burden = relative_cost(kernels, transforms, size, kRent);
      if (cost < kWorthwhile && burden < least) {
        least = burden;
        best = &transforms;
      }
    }
  }
  return best;
}

WinogradWeights transform_weights(Compiler& compiler, const WeightSource& source,
                                  const PackedWeights& packed, const WinogradKernels& transforms) {
  const Kernels& kernels = compiler.kernels();
  WinogradWeights weights{&transforms};
  if (source.word == Word::kFloat) {
    weights.shares = channel_shares(kernels, source);
    if (weights.shares.main.empty()) {
      return {};
    }
  }
  const ConvolutionSize size{source.layout.depth, source.layout.columns};
  const int64_t side = transforms.side;
  const int64_t width = padded_columns(kernels, size.columns);
  const int64_t matrix = size.channels * width;
  weights.points = compiler.allocate(side * side * matrix);
  sdk::parallel_for(num_panels(kernels, size.columns), [&](int64_t panel, size_t) {
    const int64_t first = panel * kernels.panel_width * size.channels;
    const int64_t count = std::min(kernels.panel_width * size.channels, matrix - first);
    for (int64_t line = 0; line < side; ++line) {
      transforms.weights(line, count,
                         {packed.weights.get() + first * transforms.taps * transforms.taps, count},
                         {weights.points.get() + line * side * matrix + first, matrix});
    }
  });
  return weights;
}

}  // namespace hexrun::cpu
