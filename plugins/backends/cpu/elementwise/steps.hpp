// Adds the steps of elementwise functions, on operands of any layout, and finds the function that a
// node computes.
#pragma once

#include "cpu/elementwise/kernels.hpp"
#include "cpu/plan/compiler.hpp"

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

void plan_unary(Planner& planner, const UnaryFunction& function, const View& input, Value output);

struct BinaryProblem {
  BinaryKernel kernel;
  View a;
  View b;
  UnaryFunction activation;  ///< This is applied to each block while it is in the cache.
  Value output;
};

void plan_binary(Planner& planner, const BinaryProblem& problem);

}  // namespace hexrun::cpu
