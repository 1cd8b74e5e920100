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

class Filter {
 public:
  Filter(Compiler& compiler, const WeightSource& source);

  /// Also prepares for Winograd's convolution, if that pays on an output of about `image`'s
  /// extents.
  Filter(Compiler& compiler, const WeightSource& source, Window2d window, Value image);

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
