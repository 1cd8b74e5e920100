// The micro-kernels of elementwise functions. The unary and binary ones take floats, and their
// output may be exactly an input, so they serve in epilogues too. The typed ones take any types.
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

/// `inputs` has an entry for each operand. The output overlaps none of them.
using TypedKernel = void (*)(Extent extent, const RowsOf<const void>* inputs, RowsOf<void> output);

struct TypedRow {
  base::OpKind op;
  hxr_dtype input;  ///< The type of the last operand.
  hxr_dtype output;
  TypedKernel run;
};

struct ElementwiseKernels {
  UnaryKernel activation(base::ActivationKind kind) const {
    return activations[static_cast<size_t>(kind)];
  }

  /// Returns null if there is no such row.
  TypedKernel find_typed(base::OpKind op, hxr_dtype input, hxr_dtype output) const {
    const auto row = std::ranges::find_if(typed, [&](const TypedRow& one) {
      return one.op == op && one.input == input && one.output == output;
    });
    return row != typed.end() ? row->run : nullptr;
  }

  std::span<const UnaryKernel> activations;  ///< One for each row of `base::kActivations`.
  std::span<const ElementwiseRow<UnaryKernel>> unary;
  std::span<const ElementwiseRow<BinaryKernel>> binary;
  std::span<const TypedRow> typed;

  /// A QDQ pair in one step. It rounds to the nearest of 256 multiples of `alpha`, the least of
  /// which is `beta` times it.
  UnaryKernel fake_quantize;
};

}  // namespace hexrun::cpu
