// Chooses a tile for Winograd's convolution, and transforms the weights for it, at load.
#pragma once

#include "cpu/compute/image.hpp"
#include "cpu/compute/winograd_guard.hpp"

namespace hexrun::cpu {

struct WinogradWeights {
  const WinogradKernels* transforms = nullptr;  ///< Null if no tile is expected to pay.
  std::shared_ptr<float> points;                ///< For each point, a matrix of packed panels.
  ChannelShares shares;                         ///< For floats.
};

/// The sizes of a dense convolution. The output's extents may be HXR_UNKNOWN.
struct ConvolutionSize {
  int64_t channels;
  int64_t columns;
  int64_t images;
  Extent output;
};

/// The expected time with these transforms, over that of the direct convolution. `rent` is a
/// further cost of each vector of weights, in multiply-adds.
double relative_cost(const Kernels& kernels, const WinogradKernels& transforms,
                     const ConvolutionSize& size, double rent = 0);

/// Null if none is expected to beat a direct convolution that is `rival_gain` times as fast as one
/// on the same words.
const WinogradKernels* choose_transforms(const Kernels& kernels, Word word, Window2d window,
                                         const ConvolutionSize& size, double rival_gain);

/// `packed` is `source`'s. The result has no transforms if such weights must stay direct.
WinogradWeights transform_weights(Compiler& compiler, const WeightSource& source,
                                  const PackedWeights& packed, const WinogradKernels& transforms);

}  // namespace hexrun::cpu
