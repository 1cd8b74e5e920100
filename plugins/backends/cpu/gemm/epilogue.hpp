// The epilogue of a GEMM or a convolution, which is applied to each tile while it is still in
// registers or in the first-level cache. Each part is optional:
//
//   y = quantize(activation(inner_activation(gemm + bias) + residual))
//
// It takes three forms: `FusedEpilogue` at load, `Epilogue` for one set of shapes, and
// `TileEpilogue` for one kind of micro-kernel.
#pragma once

#include "cpu/elementwise/functions.hpp"
#include "cpu/quantization/kernels.hpp"

namespace hexrun::cpu {

/// Where a GEMM's result goes, and what is done to it. The two views have one shape.
struct Epilogue {
  /// Applies `change` to both views.
  template <class Change>
  Epilogue with_views(const Change& change) const {
    return {change(output),   change(residual), has_residual,
            inner_activation, activation,       quantization};
  }

  /// The images for `Planner::add_row_step`.
  std::vector<View> images(const View& input) const {
    return has_residual ? std::vector{input, residual, output} : std::vector{input, output};
  }

  View output;
  View residual;  ///< This is the output again if there is no residual.
  bool has_residual = false;
  UnaryFunction inner_activation;
  UnaryFunction activation;
  std::optional<ByteQuantization> quantization;  ///< If this is set, the output holds bytes.
};

/// Divides an epilogue into what a micro-kernel does in registers, and what is done after it.
class TileEpilogue {
 public:
  /// What a micro-kernel can do besides a clamp.
  struct Abilities {
    bool adds = false;
    bool requantizes = false;
  };

  TileEpilogue(const Kernels& kernels, const Epilogue& epilogue, Abilities kernel);

  bool kernel_adds_residual() const { return kernel_adds_residual_; }
  Clamp kernel_clamp() const { return kernel_clamp_; }

  /// This is null unless the micro-kernel writes the output's bytes, which is then the whole
  /// epilogue.
  const Requantization* kernel_requantization() const {
    return requantization_ ? &*requantization_ : nullptr;
  }

  /// Whether `finish` does. The micro-kernel then needs a buffer for its floats.
  bool quantizes() const { return quantization_.has_value(); }

  /// Returns where the micro-kernel should write a tile of the output.
  Rows tile_for(RowsOf<void> output, Rows buffer) const {
    return quantizes() ? buffer : Rows{static_cast<float*>(output.data), output.stride};
  }

  /// Applies what the micro-kernel has not.
  void finish(Extent extent, Rows tile, RowsOf<void> residual, RowsOf<void> output) const {
    inner_activation_.apply_in_place(extent, tile);
    if (add_ != nullptr) {
      add_(extent, {tile}, {{static_cast<const float*>(residual.data), residual.stride}}, tile);
    }
    activation_.apply_in_place(extent, tile);
    if (quantization_) {
      quantize_(*quantization_, extent, tile, {static_cast<uint8_t*>(output.data), output.stride});
    }
  }

 private:
  bool kernel_adds_residual_;
  Clamp kernel_clamp_;
  UnaryFunction inner_activation_;
  BinaryKernel add_ = nullptr;
  UnaryFunction activation_;
  std::optional<ByteQuantization> quantization_;
  std::optional<Requantization> requantization_;
  decltype(QuantizationKernels::quantize) quantize_;
};

/// The nodes that are fused after a GEMM or a convolution.
class FusedEpilogue {
 public:
  /// Fuses what it can after the compiler's current node. `takes_bias` lets it take a matmul's
  /// bias, which the caller must then pack with the weights.
  explicit FusedEpilogue(Compiler& compiler, bool takes_bias = false);

  /// This is null unless a bias was taken.
  Value bias() const { return bias_; }

  /// Calls `plan_gemm` with an epilogue whose output follows `order`, and then adds a step for
  /// whatever cannot be fused at these shapes.
  void plan(Planner& planner, const Order& order,
            const std::function<void(const Epilogue&)>& plan_gemm) const;

 private:
  Value gemm_output_;
  Value bias_;
  UnaryFunction inner_activation_;
  Value residual_;
  UnaryFunction activation_;
  std::optional<ByteQuantization> quantization_;
  Value output_;
};

}  // namespace hexrun::cpu
