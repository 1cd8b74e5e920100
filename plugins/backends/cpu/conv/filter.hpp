// The packed weights of one convolution, and the choice of its algorithm:
//
//   one channel in each group                           depthwise  `depthwise/`
//   ungrouped 3x3 or 2x2, if the cost model favours it  Winograd   `winograd/`
//   any other                                           direct     `gemm/`, with indirection
//
// Winograd's convolution is chosen again for each shape, and falls back to the direct one for
// outliers, so a filter that has Winograd's form keeps the direct form too.
#pragma once

#include "cpu/conv/planar.hpp"
#include "cpu/depthwise/sliding_window.hpp"
#include "cpu/plan/archive.hpp"
#include "cpu/winograd/weights.hpp"

namespace hexrun::cpu {

/// The ways to compute a convolution at one shape.
struct FilterPlan {
  const char* profile_name;
  RowWorkPointer direct;

  /// This is null unless a way that takes only whole images is the faster.
  Work whole;
};

/// Returns the transforms for Winograd's convolution on `gemm`, or null if the direct convolution
/// on `direct_gemm` is expected to be as good. `planar` has about the output's extents.
const WinogradKernel* winograd_for(const Machine& machine, const WeightSource& source,
                                   const PlanarWeights& planar, const GemmKernel& gemm,
                                   const GemmKernel& direct_gemm);

class Filter {
 public:
  /// Packs weights that have the type of `gemm`'s. `winograd` may be null.
  Filter(WeightMemory& memory, const GemmKernel& gemm, const WeightSource& source, Window2d window,
         const WinogradKernel* winograd);

  /// Takes the weights of `layout`, already packed.
  Filter(const WeightSource& layout, PackedWeights packed, WinogradWeights winograd = {});

  /// Returns nothing for a depthwise filter, which is quick to pack.
  std::optional<ArchivedWeights> archived() const {
    if (depthwise_) {
      return std::nullopt;
    }
    return ArchivedWeights{std::make_shared<PackedWeights>(packed_),
                           std::make_shared<WinogradWeights>(winograd_)};
  }

  /// Takes new weights of the same layout. The filter must have no Winograd form.
  void repack(const WeightSource& source);

  InputFormat input_format() const {
    return depthwise_ && !depthwise_->scales.empty() ? InputFormat(HXR_U8) : *gemm_;
  }

  /// `problem` has the images of all the groups, and lacks the weights.
  FilterPlan plan(Planner& planner, GemmProblem problem) const;

  /// Plans the convolution as the current operation's step.
  void add_step(Planner& planner, const GemmProblem& problem) const;

 private:
  const GemmKernel* gemm_;
  int64_t groups_;
  int64_t group_inputs_;  ///< The channels of one group, padded to a multiple of KR.
  int64_t group_outputs_;

  std::optional<DepthwiseWeights> depthwise_;
  PackedWeights packed_;
  WinogradWeights winograd_;
};

}  // namespace hexrun::cpu
