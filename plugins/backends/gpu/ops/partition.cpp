#include "gpu/ops/partition.hpp"

#include "gpu/ops/fusion.hpp"
#include "gpu/ops/linear.hpp"
#include "gpu/ops/linear_fusion.hpp"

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
  // A step in the middle of a formula, such as the exponential of a cosh, may be far beyond fp16.
  if (std::ranges::all_of(fused.result.users(),
                          [](Node user) { return find_operator(user) == nullptr; })) {
    planner.keep_in_fp32(fused.result);
  }
  const bool keeps_layout = !fused.result.is_output() && std::ranges::equal(largest.shape, shape);
  ShaderArgs args =
      result_args(planner, fused, keeps_layout ? largest.order() : sdk::row_major(shape.size()));
  args.input(SLOT_A) = planner.view(fused.post_ops_input).broadcast_to(shape);
  const bool is_periodic = fused.post_ops.has_periodic_step();
  planner.dispatch_elementwise(Kernel(is_periodic ? "elementwise_periodic" : "elementwise"), args);
}

/// Only the shapes tell whether the post-ops broadcast the head's output to a larger result. If
/// they do, the head cannot apply them, and they get a dispatch of their own.
void plan_fused_op(Planner& planner, const FusedOp& fused) {
  if (fused.op == nullptr) {
    plan_post_ops_alone(planner, fused);
  } else if (fused.is_absorbed && has_few_rows(planner, fused.result)) {
    planner.rehearse([&] { fused.op->plan(planner, fused); });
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

bool is_open(const FusedOp& fused) {
  return std::ranges::any_of(fused.nodes, [](Node node) {
    return has_open_extents(node.output()) ||
           std::ranges::any_of(data_inputs(node), has_open_extents);
  });
}

}  // namespace

Partition::Partition(const sdk::Graph& graph, const PlanOptions& options)
    : graph_(graph),
      options_(options),
      fused_ops_(fuse(graph, options.fuse)),
      weights_(options.limits.max_allocation_bytes) {
  if (options.fuse) {
    merge_linear_layers(fused_ops_, options.limits);
  }
  // A constant is laid out for the first op that reads it. Later ones read it through its strides.
  for (FusedOp& fused : fused_ops_) {
    if (fused.op != nullptr) {
      fused.op->place_weights(fused, weights_, options_);
    }
    place_constants({fused.post_ops_input}, weights_);
    place_constants(fused.post_ops.operands, weights_);
  }
  if (options.fuse) {
    link_linear_layers(fused_ops_);
  }
}

Plan Partition::plan(sdk::Shapes shapes, const PlanHints& hints) const {
  Planner planner(graph_, weights_, options_, shapes, hints);
  for (size_t index = 0; const FusedOp& fused : fused_ops_) {
    planner.begin_fused_op(index++, is_open(fused));
    in_node([&] { plan_fused_op(planner, fused); }, fused.nodes.front()->name);
  }
  return std::move(planner).finish();
}

}  // namespace hexrun::gpu
