// The `base` operators that a GPU runs. An elementwise operator becomes a post-op, and each of the
// others is a row of the table that `find_operator` searches.
#pragma once

#include "gpu/ops/elementwise.hpp"
#include "gpu/plan/planner.hpp"
#include "hexrun/base/operators.hpp"

namespace hexrun::gpu {

struct Operator;

/// A head node, and the elementwise nodes that its shader applies to each result before storing it.
/// A run of elementwise nodes with no head is a fused op too.
struct FusedOp {
  const Operator* op = nullptr;  ///< This and `head` are null if all the nodes are elementwise.
  Node head;

  /// The constant of a `pad`. The host lends a constant's elements only during compilation.
  float pad_value = 0;

  Value post_ops_input;  ///< This is the head's output, if there is a head.
  PostOps post_ops;
  Value result;
  std::vector<const hxr_node*> nodes;
};

struct Operator {
  OpKind kind;

  /// Throws HXR_ERROR_UNSUPPORTED, with the reason, to leave the node to another device.
  void (*check)(Node);

  /// Defines the views of the results, and dispatches the shaders, for one set of shapes.
  void (*plan)(Planner&, const FusedOp&);

  /// Every shader that `plan` may dispatch, other than those of `Planner::copy`.
  std::vector<std::string_view> shaders;

  bool takes_post_ops = true;

  /// A matmul or a convolution has this, which returns the best layout for constant weights.
  Order (*weights_order)(Node) = nullptr;
};

using Operators = std::vector<Operator>;

// Each of these is defined in the file of its name.
Operators conv_operators();
Operators conv_transpose_operators();
Operators gather_operators();
Operators matmul_operators();
Operators movement_operators();
Operators normalize_operators();
Operators pool_operators();
Operators reduce_operators();
Operators resample_operators();

/// Returns null for an elementwise operator, and for one that a GPU does not run.
const Operator* find_operator(OpKind kind);

bool is_known_operator(OpKind kind);

/// Throws HXR_ERROR_UNSUPPORTED unless a device with these limits can run the node, whose operator
/// must be known.
void check_node(Node node, const Limits& limits);

/// This is the `check` of an operator whose only condition is that it computes on f32.
void check_f32(Node node);

/// Returns the inputs that the device reads, which leaves out those that only decide shapes.
std::vector<Value> data_inputs(Node node);

/// Places the fused op's result with its axes in `order`. Returns the arguments that write it,
/// which have the post-ops and their operands, but not yet the head's own inputs.
ShaderArgs result_args(Planner& planner, const FusedOp& fused, const Order& order);

}  // namespace hexrun::gpu
