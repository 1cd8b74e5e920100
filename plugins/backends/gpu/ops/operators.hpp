// The `base` operators that a GPU runs. An elementwise operator on floats becomes a post-op, and
// each of the others is a row of the table that `find_operator` searches.
#pragma once

#include "gpu/ops/elementwise.hpp"
#include "gpu/plan/planner.hpp"
#include "hexrun/base/operators.hpp"

namespace hexrun::gpu {

struct Operator;

/// One of several linear layers that are computed as one.
struct LinearPart {
  int64_t columns() const { return result.shape().back(); }

  Node head;
  Value bias;  ///< It may be null.
  Value result;
};

/// A head node, and the elementwise nodes that its shader applies to each result before storing it.
/// A run of elementwise nodes with no head is a fused op too.
struct FusedOp {
  const Operator* op = nullptr;  ///< This and `head` are null if all the nodes are elementwise.
  Node head;

  /// Returns the head's operand, if that is a constant of one element.
  std::optional<double> scalar(sdk::Operand operand) const { return scalars[operand.index()]; }

  /// There is one for each input of the head, since the host lends constants only at compilation.
  std::vector<std::optional<double>> scalars;

  Value post_ops_input;  ///< This is the head's output, if there is a head.
  PostOps post_ops;
  Value result;
  std::vector<const hxr_node*> nodes;

  /// What `Operator::place_weights` made of the head's constants, for `Planner::derived_weight`.
  std::vector<size_t> derived_weights;

  bool has_padded_weights = false;  ///< A convolution's input channels are padded to whole quads.

  Shape constant_starts;  ///< Those of a `cached_attention`, which the host reads at each run.

  /// If linear layers have been merged, these are all of them. `head` and `result` are then the
  /// first's, and there are no post-ops.
  std::vector<LinearPart> parts;

  // A linear layer of a few rows also does the work of these two, which are then absorbed, and
  // dispatch nothing. See linear_fusion.hpp.
  std::shared_ptr<const FusedOp> input_norm;
  std::shared_ptr<const FusedOp> partner;
  bool is_absorbed = false;
};

/// What a head takes of one dispatch, and so does not leave to the nodes that are fused after it.
struct HeadNeeds {
  size_t slots;
  size_t post_ops;
};

/// Gives each of the values that is a constant a row-major place, unless it has a place. A value
/// may be null.
void place_constants(const std::vector<Value>& values, WeightLayout& weights);

/// Does that for the head's inputs.
void place_inputs(FusedOp& fused, WeightLayout& weights, const PlanOptions& options);

/// A slot for each input and at least two, and a post-op to add a bias or to divide a mean.
HeadNeeds usual_needs(Node head);

struct Operator {
  OpKind kind;

  /// Throws HXR_ERROR_UNSUPPORTED, with the reason, to leave the node to another device.
  void (*check)(Node);

  /// Defines the views of the results, and dispatches the shaders, for one set of shapes.
  void (*plan)(Planner&, const FusedOp&);

  bool takes_post_ops = true;

  /// Lays out the constants that `plan` reads. The host lends their elements during this call.
  void (*place_weights)(FusedOp&, WeightLayout&, const PlanOptions&) = place_inputs;

  HeadNeeds (*needs)(Node) = usual_needs;

  /// A device that lacks this feature declines the operator.
  std::optional<Feature> feature;

  /// If this is set, the row is only for the nodes of its kind that this accepts.
  bool (*matches)(Node) = nullptr;
};

using Operators = std::vector<Operator>;

// Each of these is defined in the file of its name.
Operators attention_operators();
Operators block_weights_operators();
Operators cached_attention_operators();
Operators conv_operators();
Operators conv_transpose_operators();
Operators gather_operators();
Operators integer_elementwise_operators();
Operators integer_reduce_operators();
Operators linear_operators();
Operators matmul_operators();
Operators movement_operators();
Operators normalize_operators();
Operators pool_operators();
Operators recurrent_operators();
Operators reduce_operators();
Operators resample_operators();
Operators scan_operators();
Operators scatter_operators();
Operators top_k_operators();
Operators update_slice_operators();

/// Returns null for a node that becomes a post-op, and for an operator that a GPU does not run.
const Operator* find_operator(Node node);

bool is_known_operator(OpKind kind);

/// Throws HXR_ERROR_UNSUPPORTED unless a device with these limits can run the node, whose operator
/// must be known.
void check_node(Node node, const Limits& limits);

/// This is the `check` of an operator whose only condition is that it computes on f32.
void check_f32(Node node);

/// This is that of an operator which takes a first input of any type that the device holds.
void check_stored(Node node);

/// Returns the inputs that the device reads, which leaves out those that only decide shapes.
std::vector<Value> data_inputs(Node node);

/// Places the fused op's result with its axes in `order`. Returns the arguments that write it,
/// which have the post-ops and their operands, but not yet the head's own inputs.
ShaderArgs result_args(Planner& planner, const FusedOp& fused, const Order& order);

}  // namespace hexrun::gpu
