// MoE and QMoE: a mixture of experts (Shazeer and others, 2017). Each token goes through the k
// feed-forward networks that have its best scores.
//
//   y = Σ over experts e of share[e] × (activation(x W1[e]ᵀ + b1[e]) W2[e]ᵀ + b2[e])
//
// Every expert is computed, and those that were not chosen have a share of 0. Each layer is then
// one matmul for all experts, whose weights stay packed. The price is the work of the other
// experts.
#include <cmath>

#include "packed_codes.hpp"

namespace hexrun::microsoft {
namespace {

/// One layer of every expert. The weights are [experts, outputs, inputs].
struct ExpertLayer {
  Value weights;
  Value bias;
  Value scales;  ///< Only QMoE has these two.
  Value zeros;
  int64_t bits;
};

class Experts {
 public:
  Experts(Node node, Builder builder)
      : node_(node),
        builder_(builder),
        is_quantized_(node.op() == "QMoE"),
        scores_(input_of_rank(node, builder, 1, "router_probs", 2)) {}

  Values lower() const {
    supported_if(!node_.flag("use_sparse_mixer"),
                 "attribute 'use_sparse_mixer' is not implemented");
    supported_if(
        node_.string("quant_type", "int") == "int" && node_.integer("weights_prepacked", 0) <= 0,
        "only integer weights that are not packed for a GPU are implemented");
    const Term given(builder_, node_.input(0));
    require(given.rank() == 2 || given.rank() == 3, "the input must have rank 2 or 3, but is ",
            given.type());
    const Term x = given.reshaped({scores_.extent(0), given.extent(given.rank() - 1)});
    const Term shares = expert_shares();
    const Term hidden = activated(x) * shares.unsqueezed({2});
    const ExpertLayer second = layer(1);
    Term y = product(hidden.apply("flatten", {{"axis", 1}}), second, true);
    if (second.bias) {
      y = y + shares.with("matmul", second.bias);
    }
    return {y.reshaped({given.apply("shape")})};
  }

 private:
  ExpertLayer layer(size_t index) const {
    const size_t first = 2 + index * (is_quantized_ ? 3 : 2);
    const Term weights =
        input_of_rank(node_, builder_, first, text("fc", index + 1, "_experts_weights"), 3);
    supported_if(weights.type().has_shape(), "the shape of the experts' weights must be known");
    require(weights.type().size() > 0 && may_equal(weights.shape()[0], scores_.shape()[1]),
            "the weights must have an expert for each score of ", scores_.type(), ", but are ",
            weights.type());
    const Value bias = node_.input(first + (is_quantized_ ? 2 : 1));
    if (bias) {
      require_shape(bias, text("fc", index + 1, "_experts_bias"),
                    {weights.shape()[0], weights.shape()[1]});
    }
    if (!is_quantized_) {
      return {weights, bias};
    }
    require(static_cast<bool>(node_.input(first + 1)), "input 'fc", index + 1,
            "_scales' is needed, but is left out");
    const std::string own = text("fc", index + 1, "_expert_weight_bits");
    return {weights, bias, node_.input(first + 1), node_.input(11 + index),
            checked_bits(node_, node_.has(own) ? own : "expert_weight_bits")};
  }

  /// Returns [tokens, experts]. QMoE always takes its softmax over the chosen experts alone.
  Term expert_shares() const {
    const int64_t k = node_.has("k") ? positive_attribute(node_, "k") : 1;
    const Values best = builder_.node({"top_k", {scores_, scores_.count(k)}, {{"axis", 1}}, 2});
    const Term is_chosen = Term(builder_, best[1])
                               .unsqueezed({2})
                               .with("equal", scores_.positions(1))
                               .as(scores_.dtype())
                               .reduced("reduce_sum", Shape{1}, false);
    const Value given = is_quantized_ ? node_.input(14) : Value();
    const Term shares = is_chosen * (given ? given : scores_.apply("softmax", {{"axis", 1}}));
    return node_.flag("normalize_routing_weights") || (is_quantized_ && !given)
               ? shares / shares.reduced("reduce_sum", Shape{1})
               : shares;
  }

  /// Multiplies by the experts' matrices, which are joined along their inputs or their outputs.
  Term product(const Term& x, const ExpertLayer& layer, bool joins_inputs) const {
    const Dims shape = layer.weights.shape();
    const auto joined = [&](const Term& each) {
      return joins_inputs ? each.transposed({1, 0, 2}).apply("flatten", {{"axis", 1}})
                          : each.apply("flatten", {{"axis", 2}});
    };
    const Term matrix = joined({builder_, layer.weights});
    if (!is_quantized_) {
      return x.with("matmul", matrix.transposed({1, 0}));
    }
    const int64_t inputs = shape[2] * 8 / layer.bits;
    const bool has_blocks = node_.flag("block_size") && layer.scales.rank() == 3;
    const int64_t block = has_blocks ? positive_attribute(node_, "block_size") : inputs;
    require(inputs % block == 0, "attribute 'block_size' must divide the ", inputs,
            " inputs of an expert, but is ", block);
    const Term blocks = x.list({shape[0], shape[1], inputs / block});
    Values operands{x, matrix,
                    joined(Term(builder_, layer.scales).with("reshape", blocks).as(x.dtype()))};
    if (layer.zeros) {
      const int64_t count = has_blocks ? inputs / block : shape[1];
      const Term bytes =
          Term(builder_, layer.zeros).with("reshape", x.list({-1, (count * layer.bits + 7) / 8}));
      operands.push_back(joined(unpacked_codes(builder_, bytes, layer.bits, count)
                                    .with("reshape", blocks)
                                    .as(x.dtype())));
    }
    Attributes attributes =
        attributes_of({layer.bits, block, inputs * (joins_inputs ? shape[0] : 1)});
    attributes.emplace_back("int8", node_.integer("accuracy_level", 0) == 4);
    return {builder_, builder_.op("block_matmul", operands, attributes)};
  }

  /// Returns [tokens, experts, outputs].
  Term projected(const Term& x, size_t index) const {
    const ExpertLayer own = layer(index);
    const Term y =
        product(x, own, false).reshaped({x.extent(0), Term(builder_, own.weights).extents(0, 2)});
    return own.bias ? y + own.bias : y;
  }

  bool has_third_layer() const { return static_cast<bool>(node_.input(is_quantized_ ? 8 : 6)); }

  /// The gates and the values are two layers, or the alternate outputs or the halves of one.
  Term swiglu(const Term& x) const {
    const Term first = projected(x, 0);
    const int64_t axis = node_.integer("swiglu_fusion", 0) == 2 ? 2 : 3;
    const auto part = [&](int64_t index) {
      if (has_third_layer()) {
        return index == 0 ? first : projected(x, 2);
      }
      const int64_t half = first.shape()[2] / 2;
      return first
          .reshaped({first.extents(0, 2), x.list(axis == 2 ? Shape{2, half} : Shape{half, 2})})
          .picked(axis, index);
    };
    const double limit = node_.real("swiglu_limit", INFINITY);
    const Term gates = part(0).with("min", limit);
    const Term values = part(1).with("min", limit).with("max", -limit);
    return gates * (gates * node_.real("activation_alpha", 1)).apply("sigmoid") *
           (values + node_.real("activation_beta", 0));
  }

  Term activated(const Term& x) const {
    const std::string name(node_.string("activation_type", "relu"));
    if (name == "swiglu") {
      return swiglu(x);
    }
    supported_if(name == "relu" || name == "gelu" || name == "silu" || name == "identity",
                 "the activation '", name, "' is not implemented");
    const Term first = projected(x, 0);
    const Term y =
        name == "identity" ? first : first.apply(name == "gelu" ? "gelu_tanh" : name.c_str());
    return has_third_layer() ? y * projected(x, 2) : y;
  }

  Node node_;
  Builder builder_;
  bool is_quantized_;
  Term scores_;  ///< [tokens, experts].
};

Values lower_experts(Node node, Builder builder) { return Experts(node, builder).lower(); }

}  // namespace

Ops expert_ops() {
  return {
      {.name = "MoE",
       .inputs = {3, 8},
       .attributes = "activation_alpha activation_beta activation_type k normalize_routing_weights "
                     "swiglu_fusion swiglu_limit use_sparse_mixer",
       .lower = lower_experts},
      {.name = "QMoE",
       .inputs = {3, 15},
       .attributes = "accuracy_level activation_alpha activation_beta activation_type block_size "
                     "expert_weight_bits fc1_expert_weight_bits fc2_expert_weight_bits "
                     "fc3_expert_weight_bits k normalize_routing_weights quant_type swiglu_fusion "
                     "swiglu_limit use_sparse_mixer weights_prepacked",
       .lower = lower_experts},
  };
}

}  // namespace hexrun::microsoft
