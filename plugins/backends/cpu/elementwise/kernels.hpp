// The micro-kernels of functions of one float and of two. In each, the output may be exactly an
// input.
#pragma once

#include <span>

#include "cpu/runtime/rows.hpp"
#include "hexrun/base/op_kind.hpp"

namespace hexrun::cpu {

/// An activation's parameters, in the order of its row of `base::kActivations`.
struct UnaryParameters {
  float alpha = 0;
  float beta = 0;
};

using UnaryKernel = void (*)(UnaryParameters parameters, Extent extent, ConstRows input,
                             Rows output);

struct BinaryOperand {
  ConstRows rows;
  bool is_broadcast = false;  ///< Each row is one element, which serves every column.
};

using BinaryKernel = void (*)(Extent extent, BinaryOperand a, BinaryOperand b, Rows output);

/// A `base` operator and its kernel. The backend takes every operator that has such a row.
template <class Kernel>
struct ElementwiseRow {
  base::OpKind op;
  Kernel run;
};

/// Returns null if no row is for that operator.
template <class Kernel>
Kernel find_kernel(std::span<const ElementwiseRow<Kernel>> rows, base::OpKind op) {
  const auto row = std::ranges::find(rows, op, &ElementwiseRow<Kernel>::op);
  return row != rows.end() ? row->run : nullptr;
}

struct ElementwiseKernels {
  UnaryKernel activation(base::ActivationKind kind) const {
    return activations[static_cast<size_t>(kind)];
  }

  std::span<const UnaryKernel> activations;  ///< One for each row of `base::kActivations`.
  std::span<const ElementwiseRow<UnaryKernel>> unary;
  std::span<const ElementwiseRow<BinaryKernel>> binary;

  /// A QDQ pair in one step. It rounds to the nearest of 256 multiples of `alpha`, the least of
  /// which is `beta` times it.
  UnaryKernel fake_quantize;

  /// output = weight x input, or with `accumulates` output += weight x input.
  void (*axpy)(float weight, bool accumulates, Extent extent, ConstRows input, Rows output);
};

}  // namespace hexrun::cpu
