#include "gpu/ops/partition.hpp"

#include "gpu/ops/fusion.hpp"

namespace hexrun::gpu {
namespace {

/// The result takes the layout of the largest input, so that both are walked in memory order.
void plan_post_ops_alone(Planner& planner, const FusedOp& fused) {
  const Dims shape = planner.shape(fused.result);
  View largest = planner.view(fused.post_ops_input);
  for (const Value operand : fused.post_ops.operands) {
    if (const View view = planner.view(operand); view.size() > largest.size()) {
      largest = view;
    }
  }
  const bool keeps_layout = !fused.result.is_output() && std::ranges::equal(largest.shape, shape);
  ShaderArgs args =
      result_args(planner, fused, keeps_layout ? largest.order() : sdk::row_major(shape.size()));
  args.input(SLOT_A) = planner.view(fused.post_ops_input).broadcast_to(shape);
  planner.dispatch_elementwise("elementwise", args);
}

/// Only the shapes tell whether the post-ops broadcast the head's output to a larger result. If
/// they do, the head cannot apply them, and they get a dispatch of their own.
void plan_fused_op(Planner& planner, const FusedOp& fused) {
  if (fused.op == nullptr) {
    plan_post_ops_alone(planner, fused);
  } else if (std::ranges::equal(planner.shape(fused.post_ops_input), planner.shape(fused.result))) {
    fused.op->plan(planner, fused);
  } else {
    FusedOp head_alone = fused;
    head_alone.post_ops = {};
    head_alone.result = fused.post_ops_input;
    fused.op->plan(planner, head_alone);
    plan_post_ops_alone(planner, fused);
  }
}

}  // namespace

Partition::Partition(const sdk::Graph& graph, const PlanOptions& options)
    : graph_(graph),
      options_(options),
      fused_ops_(fuse(graph, options.fuse)),
      weights_(options.limits.max_allocation_bytes) {
  for (const FusedOp& fused : fused_ops_) {
    lay_out_weights(fused);
  }
}

// A constant is laid out for the first op that reads it. Later ones read it through its strides.
void Partition::lay_out_weights(const FusedOp& fused) {
  if (fused.op != nullptr && fused.op->weights_order != nullptr) {
    if (const Value weights = base::Linear(fused.head).weights(); weights.is_constant()) {
      weights_.add(weights, fused.op->weights_order(fused.head),
                   storage_of(weights.dtype(), options_.fp16));
    }
  }
  std::vector<Value> inputs =
      fused.op != nullptr ? data_inputs(fused.head) : std::vector{fused.post_ops_input};
  std::ranges::copy(fused.post_ops.operands, std::back_inserter(inputs));
  for (const Value input : inputs) {
    if (input.is_constant()) {
      weights_.add(input, sdk::row_major(input.rank()), storage_of(input.dtype()));
    }
  }
}

std::set<std::string_view> Partition::shaders() const {
  std::set<std::string_view> shaders{"elementwise"};  // Any operator may need it for a copy.
  for (const FusedOp& fused : fused_ops_) {
    if (fused.op != nullptr) {
      shaders.insert(fused.op->shaders.begin(), fused.op->shaders.end());
      if (std::ranges::any_of(data_inputs(fused.head), is_index_type, &Value::dtype)) {
        shaders.insert("copy_integers");
      }
    }
  }
  return shaders;
}

Plan Partition::plan(sdk::Shapes shapes) const {
  Planner planner(graph_, weights_, options_, shapes);
  for (size_t index = 0; const FusedOp& fused : fused_ops_) {
    planner.begin_fused_op(index++);
    in_node([&] { plan_fused_op(planner, fused); }, fused.nodes.front()->name);
  }
  return std::move(planner).finish();
}

}  // namespace hexrun::gpu
