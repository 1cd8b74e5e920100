#include "gpu/ops/linear_fusion.hpp"

#include "gpu/ops/linear.hpp"

namespace hexrun::gpu {
namespace {

/// The linear layers, by their heads.
using Layers = std::map<const hxr_node*, FusedOp*>;

bool ends_in_product_with_operand(const PostOps& post_ops) {
  return post_ops.operands.size() == 1 && post_ops.steps.back().opcode == OP_MUL &&
         post_ops.steps.back().source == operand_slot(0);
}

/// Its post-ops may only multiply by a gain for each channel.
bool is_plain_rms_norm(const FusedOp& fused) {
  if (!is(fused.head, OpKind::kLayerNorm)) {
    return false;
  }
  const base::LayerNorm norm(fused.head);
  if (!norm.keep_mean() || norm.axes().front() != norm.x().rank() - 1) {
    return false;
  }
  const PostOps& post_ops = fused.post_ops;
  if (post_ops.steps.size() != 1 || !ends_in_product_with_operand(post_ops)) {
    return post_ops.steps.empty();
  }
  const Value gains = post_ops.operands.front();
  return gains.is_constant() && gains.rank() > 0 && gains.rank() <= norm.x().rank() &&
         gains.type().size() == gains.shape().back() &&
         gains.shape().back() == norm.x().shape().back();
}

void link_norm(FusedOp& norm, const Layers& layers) {
  const auto is_layer = [&](const hxr_node* user) { return layers.contains(user); };
  if (norm.result.is_output() || !std::ranges::all_of(norm.result.users(), is_layer)) {
    return;
  }
  norm.is_absorbed = true;
  const auto shared = std::make_shared<const FusedOp>(norm);
  for (const hxr_node* user : norm.result.users()) {
    layers.at(user)->input_norm = shared;
  }
}

void link_partner(FusedOp& gate, const Layers& layers) {
  if (!ends_in_product_with_operand(gate.post_ops)) {
    return;
  }
  const Value factor = gate.post_ops.operands.front();
  const auto found = layers.find(factor.producer().get());
  if (found == layers.end() || !factor.only_user()) {
    return;
  }
  FusedOp& partner = *found->second;
  if (partner.result == factor && rows_of_linear(partner) == rows_of_linear(gate) &&
      have_like_weights(gate, partner)) {
    partner.is_absorbed = true;
    gate.partner = std::make_shared<const FusedOp>(partner);
  }
}

}  // namespace

void link_linear_layers(std::vector<FusedOp>& fused_ops) {
  Layers layers;
  for (FusedOp& fused : fused_ops) {
    if (is_linear(fused)) {
      layers.emplace(fused.head.get(), &fused);
    }
  }
  for (FusedOp& fused : fused_ops) {
    if (is_linear(fused)) {
      link_partner(fused, layers);
    } else if (is_plain_rms_norm(fused)) {
      link_norm(fused, layers);
    }
  }
}

}  // namespace hexrun::gpu
