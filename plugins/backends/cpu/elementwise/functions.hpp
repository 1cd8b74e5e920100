// Finds the micro-kernel that computes an elementwise node, in the form that its user needs.
#pragma once

#include "cpu/elementwise/kernels.hpp"
#include "cpu/plan/compiler.hpp"
#include "cpu/quantization/kernels.hpp"

namespace hexrun::cpu {

/// A function of one element: an activation, a function such as exp, or a QDQ pair. The default is
/// the identity.
struct UnaryFunction {
  bool is_identity() const { return kernel == nullptr; }

  void apply_in_place(Extent extent, Rows rows) const {
    if (!is_identity()) {
      kernel(parameters, extent, rows, rows);
    }
  }

  UnaryKernel kernel = nullptr;
  UnaryParameters parameters;

  /// This is set if the function is a clamp, which other micro-kernels can apply in registers.
  std::optional<Clamp> clamp;
};

/// The node is a `base::Unary`, or the `quantize` that starts a QDQ pair. The result is the
/// identity if the node is null, or if there is no kernel for it.
UnaryFunction unary_function_of(const Kernels& kernels, Node node);

/// The rules that fuse one `UnaryFunction` after an operator.
sdk::EpilogueRules activation_rules(const Kernels& kernels);

/// An elementwise function of any types, with up to three operands.
struct ElementFunction {
  static constexpr size_t kMaxOperands = 3;

  /// Each operand has contiguous rows or, if `takes_broadcasts`, may have a column stride of 0.
  std::function<void(Extent, const StridedOf<void>* operands, RowsOf<void> output)> run;

  size_t arity;
  hxr_dtype result;
  bool takes_broadcasts = false;
};

ElementFunction element_function(const UnaryFunction& function);
ElementFunction element_function(BinaryKernel kernel);
ElementFunction quantize_function(const Kernels& kernels, ByteQuantization to);
ElementFunction sum_function(const Kernels& kernels, const QuantizedSum& sum);

/// Returns nothing if the node is not elementwise, or if there is no kernel for its types. The
/// operands are the node's first inputs.
std::optional<ElementFunction> element_function_of(const Kernels& kernels, Node node);

}  // namespace hexrun::cpu
