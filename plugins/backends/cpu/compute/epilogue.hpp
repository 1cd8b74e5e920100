// What follows a convolution or a matrix product, and is done to each tile while it is at hand:
// an activation, the sum with a residual, and another activation. Each is optional.
#pragma once

#include "cpu/plan/compiler.hpp"

namespace hexrun::cpu {

/// An epilogue for one set of shapes, split into what a micro-kernel does and what is done after
/// it.
class Finish {
 public:
  Finish() = default;
  Finish(Unary first, bool has_residual, Unary second, bool kernel_adds);

  bool kernel_adds_residual() const { return kernel_adds_; }
  Bounds kernel_bounds() const { return bounds_; }

  void apply(const Kernels& kernels, Extent extent, Rows tile, ConstRows residual) const {
    const ConstRows in_place{tile.data, tile.stride};
    if (first_.kind != Unary::kIdentity) {
      kernels.unary(first_, extent, in_place, tile);
    }
    if (adds_) {
      kernels.binary(Binary::kAdd, extent, {in_place}, {residual}, tile);
    }
    if (second_.kind != Unary::kIdentity) {
      kernels.unary(second_, extent, in_place, tile);
    }
  }

 private:
  bool kernel_adds_ = false;
  Bounds bounds_;
  Unary first_;
  bool adds_ = false;
  Unary second_;
};

/// Where a product goes, and what is done to it. The two views have one shape.
struct Destination {
  Finish finish(bool kernel_can_add) const { return {first, has_residual, second, kernel_can_add}; }

  /// Applies `change` to both views.
  template <class Change>
  Destination map(const Change& change) const {
    return {change(output), change(residual), has_residual, first, second};
  }

  /// For `Planner::row_step`.
  std::vector<View> images(const View& input) const {
    return has_residual ? std::vector{input, residual, output} : std::vector{input, output};
  }

  View output;
  View residual;  ///< The output again, if there is none.
  bool has_residual = false;
  Unary first;
  Unary second;
};

class Epilogue {
 public:
  /// Takes the nodes that it can, after those that the compiler's operation has.
  explicit Epilogue(Compiler& compiler);

  /// Calls `plan_product` with a destination that follows `order`, and adds what cannot be fused at
  /// these shapes.
  void plan(Planner& planner, const Order& order,
            const std::function<void(const Destination&)>& plan_product) const;

 private:
  Value product_;
  Unary first_;
  Value residual_;
  Unary second_;
  Value output_;
};

/// Takes the operation's next node if it is a function of one element; otherwise the identity.
Unary take_activation(Compiler& compiler);

}  // namespace hexrun::cpu
