// Decides whether Winograd's convolution pays, and at which tile size.
//
// A larger tile takes fewer multiplies, but wastes more at the image's edges, spends more on its
// transforms, and has larger weights to fetch. The unit of time is one multiply-add of vectors:
//
//   direct   = taps x W x overlap(pixels, fetch)
//   Winograd = W x (overlap(positions x tiles, matrices x fetch) + matrices x penalty)
//              + positions x tiles x channel vectors x transform
//
// W is the vectors of weights for one tap, and the channel vectors are those of the input and the
// output. `fetch` is the time to load a vector of weights, and `transform` the time to transform
// one vector. Each position has its own matrix of weights, but at stride 2 many share one.
// overlap(a, b) is the longer time plus a quarter of the shorter. The penalty for memory counts
// only between tile sizes, unless the form is for one axis or for stride 2.
#pragma once

#include "cpu/winograd/tiling.hpp"

namespace hexrun::cpu {

/// The sizes of an ungrouped convolution. The output's extents may be HXR_UNKNOWN.
struct ConvolutionSize {
  int64_t input_channels;
  int64_t output_channels;
  int64_t images;
  Extent output;
};

/// The expected time with these transforms, over that of the direct convolution on the same GEMM.
/// `memory_penalty` is a further time for each vector of transformed weights.
double relative_cost(const GemmKernel& gemm, const WinogradKernel& winograd, Window2d window,
                     const ConvolutionSize& size, double memory_penalty = 0);

/// Returns the best transforms for the GEMM's type. It returns null unless some are expected to
/// beat a direct convolution whose kernel is `direct_speedup` times as fast as that GEMM.
const WinogradKernel* choose_winograd(const WinogradTable& table, const GemmKernel& gemm,
                                      Window2d window, const ConvolutionSize& size,
                                      double direct_speedup = 1);

}  // namespace hexrun::cpu
