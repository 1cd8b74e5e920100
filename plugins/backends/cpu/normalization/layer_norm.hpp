// A layer norm with its scale and its shift, which is a step of its own or part of a matmul's.
#pragma once

#include "cpu/normalization/kernels.hpp"
#include "cpu/plan/compiler.hpp"

namespace hexrun::cpu {

class FusedLayerNorm {
 public:
  /// Fuses a `mul` by a constant for each column, and then an `add` of one. Each is optional. They
  /// may both be constant along the rows instead.
  FusedLayerNorm(Compiler& compiler, Node node);

  Value x() const { return norm_.x(); }
  Value result() const { return result_; }

  /// Whether it normalises just the last axis, whose extent is fixed.
  bool is_along_rows() const {
    return axes_ == Axes{x().rank() - 1} && is_known(x().shape().back()) && !is_per_row_;
  }

  /// They point into this object.
  LayerNormParameters parameters() const {
    return {static_cast<float>(norm_.epsilon()), norm_.keep_mean(), floats_of(scales_),
            floats_of(shifts_)};
  }

  /// Plans it as a step of its own.
  void operator()(Planner& planner) const;

 private:
  base::LayerNorm norm_;
  Axes axes_;
  Value result_;
  bool is_per_row_ = false;
  Value scale_;
  Value shift_;
  sdk::Constant scales_;
  sdk::Constant shifts_;
};

}  // namespace hexrun::cpu
