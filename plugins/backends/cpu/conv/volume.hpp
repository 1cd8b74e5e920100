// Turns a convolution over three axes into convolutions over images.
//
// If its window is a point in each slice, the depth is the images' height, and a whole slice is
// their width. Otherwise each slice of the output is an image, whose channels are those of all the
// slices that its window reads:
//
//   unfolded[z][y][x][tap][channel] = input[z x stride + tap x dilation - pad][y][x][channel]
//
// That costs one copy, and then the convolution of images has a longer sum, with any algorithm.
#pragma once

#include "cpu/conv/planar.hpp"

namespace hexrun::cpu {

/// Returns the images that a window along the depth reads, for `slices` positions of it, as [batch,
/// channels, slices, height, width]. `input` is a volume. The channels are contiguous, and ordered
/// as [group][tap][channel], or as [tap][channel][group] for `planes`.
View unfold_depth(Planner& planner, const View& input, WindowAxis window, int64_t slices,
                  int64_t groups, bool planes);

/// Returns the weights for some taps along the depth, to match those channels. The weights are
/// [outer][inner][depth][rest], and the result is [outer][tap][inner][rest].
std::vector<float> unfold_weights(std::span<const float> weights, int64_t outer, int64_t inner,
                                  int64_t depth, Dims taps);

/// Returns the problems over images that make up one over volumes. With `along_depth`, the images'
/// height is the depth. There is one problem if the strides allow it, and otherwise one for each
/// volume.
std::vector<GemmProblem> problems_of_images(const GemmProblem& volumes, bool along_depth);

}  // namespace hexrun::cpu
