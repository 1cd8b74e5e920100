#include "gpu/ops/linear_fusion.hpp"

#include "gpu/ops/linear.hpp"

namespace hexrun::gpu {
namespace {

/// The linear layers, by their heads.
using Layers = std::map<const hxr_node*, FusedOp*>;

/// Whether the last post-op is that one, and takes the only operand.
bool ends_in(const PostOps& post_ops, int opcode) {
  return post_ops.operands.size() == 1 && post_ops.steps.back().opcode == opcode &&
         post_ops.steps.back().source == operand_slot(0);
}

/// A layer can be merged if it has no post-op but a bias, and its columns are whole vec4s. An
/// output of the graph would only have to be copied out again.
std::optional<LinearPart> as_part(const FusedOp& fused) {
  if (!is_linear(fused) || fused.result.is_output() || !has_own_weights(fused.head)) {
    return std::nullopt;
  }
  const PostOps& post_ops = fused.post_ops;
  const Shape columns{fused.head.output().shape().back()};
  const Value bias =
      post_ops.steps.size() == 1 && ends_in(post_ops, OP_ADD) ? post_ops.operands.front() : Value();
  const bool is_plain = bias ? bias.is_constant() && std::ranges::equal(bias.shape(), columns)
                             : post_ops.steps.empty();
  return is_plain && columns[0] % 4 == 0 ? std::optional(LinearPart{fused.head, bias, fused.result})
                                         : std::nullopt;
}

/// Layers that read one input.
struct Siblings {
  /// Adds a layer, if its weights can lie beside the others'.
  bool try_add(const LinearPart& part, const Limits& limits) {
    const size_t total = bytes + most_weight_bytes(part.head);
    if (!parts.empty() &&
        (code_format_of(part.head) != code_format_of(parts.front().head) ||
         total > std::min(limits.max_binding_bytes, limits.max_allocation_bytes))) {
      return false;
    }
    parts.push_back(part);
    bytes = total;
    return true;
  }

  size_t first;  ///< The place of the first layer's fused op.
  std::vector<LinearPart> parts = {};
  size_t bytes = 0;
};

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
  if (post_ops.steps.size() != 1 || !ends_in(post_ops, OP_MUL)) {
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
  if (!ends_in(gate.post_ops, OP_MUL)) {
    return;
  }
  const Value factor = gate.post_ops.operands.front();
  const auto found = layers.find(factor.producer().get());
  if (found == layers.end() || !factor.only_user()) {
    return;
  }
  FusedOp& partner = *found->second;
  if (partner.result == factor && partner.parts.empty() &&
      rows_of_linear(partner) == rows_of_linear(gate) &&
      code_format_of(partner.head) == code_format_of(gate.head) &&
      factor.shape().back() == gate.head.output().shape().back()) {
    partner.is_absorbed = true;
    gate.partner = std::make_shared<const FusedOp>(partner);
  }
}

}  // namespace

// The merged layer runs in the place of the first, since it reads only their input and constants.
void merge_linear_layers(std::vector<FusedOp>& fused_ops, const Limits& limits) {
  std::vector<FusedOp> kept;
  std::map<size_t, Siblings> by_input;
  for (FusedOp& fused : fused_ops) {
    if (const std::optional<LinearPart> part = as_part(fused)) {
      Siblings& siblings =
          by_input.try_emplace(rows_of_linear(fused).id(), Siblings{kept.size()}).first->second;
      if (siblings.try_add(*part, limits) && siblings.parts.size() > 1) {
        FusedOp& merged = kept[siblings.first];
        merged.parts = siblings.parts;
        merged.post_ops = {};
        merged.post_ops_input = merged.result;
        merged.nodes.insert(merged.nodes.end(), fused.nodes.begin(), fused.nodes.end());
        continue;
      }
    }
    kept.push_back(std::move(fused));
  }
  fused_ops = std::move(kept);
}

void link_linear_layers(std::vector<FusedOp>& fused_ops) {
  Layers layers;
  for (FusedOp& fused : fused_ops) {
    if (is_linear(fused)) {
      for (const Node head : heads_of(fused)) {
        layers.emplace(head.get(), &fused);
      }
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
