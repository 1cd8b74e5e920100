// A window that slides over each channel by itself: depthwise convolution and pooling.
#pragma once

#include "cpu/compute/epilogue.hpp"
#include "cpu/compute/image.hpp"
#include "cpu/compute/packing.hpp"

namespace hexrun::cpu {

struct WindowProblem {
  WindowKind kind;
  View input;  ///< Images, with contiguous channels; so is the destination.
  Destination destination;
  Window2d window;
  const PackedWeights* weights = nullptr;  ///< For kWeightedSum.
  bool count_pads = false;                 ///< For kSum, which is divided by the taps that count.
};

RowPassPointer window_pass(Planner& planner, const WindowProblem& problem);

}  // namespace hexrun::cpu
