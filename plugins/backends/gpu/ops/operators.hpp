// The operators of `base` that a GPU takes. An elementwise one is an instruction of a chain, and
// each of the others is a row in one of the families.
#pragma once

#include "gpu/plan/planner.hpp"

namespace hexrun::gpu {

struct Operator {
  std::string_view name;
  void (*check)(Node);  ///< Throws HXR_ERROR_UNSUPPORTED to decline.
  void (*plan)(Planner&, const Unit&);
  std::vector<std::string_view> kernels;  ///< That `plan` may launch, but for copies.
  bool takes_chain = true;
  Order (*weights_order)(Node) = nullptr;  ///< The best layout of a constant second input.
};

using Operators = std::vector<Operator>;

Operators convolution_operators();
Operators gather_operators();
Operators matmul_operators();
Operators movement_operators();
Operators reduction_operators();
Operators resampling_operators();

/// Null for an elementwise operator, and for one that is not taken.
const Operator* find_operator(std::string_view name);

bool is_elementwise(std::string_view name);
void check_elementwise(Node node);

/// The chain with the node at its end, unless the node cannot take `running` in that place. Only
/// for the first node of a unit is `running` in memory too.
std::optional<Chain> extended(Chain chain, Node node, Value running, bool is_first);

/// Those that the device reads, which leaves out the ones that only decide shapes.
std::vector<Value> data_inputs(Node node);

void check_f32(Node node);

}  // namespace hexrun::gpu
