// The packed weights of one plain convolution, and the choice of how to apply them.
#pragma once

#include "cpu/compute/gemm_pass.hpp"
#include "cpu/compute/winograd_weights.hpp"

namespace hexrun::cpu {

/// The ways to do a convolution at one shape.
struct FilterPlan {
  const char* kernel;
  RowPassPointer direct;
  Work winograd;  ///< Null unless it is faster.
};

/// The tile for Winograd's convolution on an output of about `image`'s extents, or null. See
/// `choose_transforms`.
const WinogradKernels* winograd_for(const Compiler& compiler, const WeightSource& source,
                                    Window2d window, Value image, double rival_gain = 1);

class Filter {
 public:
  /// `transforms` may be null.
  Filter(Compiler& compiler, const WeightSource& source,
         const WinogradKernels* transforms = nullptr);

  /// `problem` has the images of all groups, and lacks the weights.
  FilterPlan plan(Planner& planner, GemmProblem problem) const;

  /// Plans it as the current operation's step.
  void add_step(Planner& planner, const GemmProblem& problem) const;

  bool is_depthwise() const { return is_depthwise_; }
  const PackedWeights& packed() const { return packed_; }

 private:
  int64_t groups_;
  int64_t inputs_;  ///< Channels of one group.
  int64_t outputs_;
  bool is_depthwise_;
  PackedWeights packed_;
  WinogradWeights winograd_;
};

/// Throws, with the reason, unless the node's weights and bias can be packed.
void check_filter(Node node, size_t weights, size_t bias);

}  // namespace hexrun::cpu
