// The layers of hybrid language models, which mix attention with short convolutions and linear
// recurrences, and the gates around them.
#include "operands.hpp"

namespace hexrun::microsoft {
namespace {

/// The opset in which ONNX took in the two operators that have a state.
constexpr int32_t kStatefulOpset = 27;

void refuse_state_window(Node node) {
  supported_if(!node.flag("state_window"), "attribute 'state_window' is not implemented");
}

Values lower_causal_conv(Node node, Builder builder) {
  refuse_state_window(node);
  supported_if(node.integer("ndim", 1) == 1 && !node.flag("channels_last"),
               "only one spatial axis, after the channels, is implemented");
  const Values results =
      builder.node({"CausalConvWithState", node.inputs(),
                    attributes_except(node, {"channels_last", "ndim", "state_window"}), 2, "onnx",
                    kStatefulOpset});
  // The reshape changes nothing, but lets `token_extents` see through the operator.
  const Term x(builder, node.input(0));
  return {Term(builder, results[0]).reshaped({x.apply("shape")}), results[1]};
}

/// The queries and the keys may have fewer heads than the values, which then share them.
Values lower_linear_attention(Node node, Builder builder) {
  refuse_state_window(node);
  const int64_t query_heads = positive_attribute(node, "q_num_heads");
  const int64_t heads = positive_attribute(node, "kv_num_heads");
  const Term query = input_of_rank(node, builder, 0, "query", 3);
  const Term size = query.extent(2) / query.count(query_heads);
  const auto for_each_value_head = [&](const Term& x) {
    const Term own = x.extent(2) / size;
    const Term count = x.count(heads);
    return x.reshaped({x.extents(0, 2), own, size})
        .gathered(2, count.apply("iota") / (count / own))
        .reshaped({x.extents(0, 2), count * size});
  };
  Values operands = node.inputs();
  operands[0] = query_heads < heads ? for_each_value_head(query) : query;
  operands[1] = for_each_value_head(input_of_rank(node, builder, 1, "key", 3));
  Attributes attributes = attributes_except(node, {"q_num_heads", "state_window"});
  attributes.emplace_back("q_num_heads", std::max(query_heads, heads));
  const Values results =
      builder.node({"LinearAttention", operands, attributes, 2, "onnx", kStatefulOpset});
  const Term y(builder, results[0]);
  return {y.reshaped({query.extents(0, 2), y.extent(2)}), results[1]};  // As above.
}

/// The outputs are decay_scale × softplus(a + dt_bias), and sigmoid(b).
Values lower_linear_attention_gate(Node node, Builder builder) {
  const Term a = input_of_rank(node, builder, 0, "a", 3);
  require_shape(node.input(2), "decay_scale", {a.shape()[2]});
  const Term decay = plus_bias(a.as(HXR_F32), node, 1, "dt_bias").apply("softplus") * node.input(2);
  if (!is_wanted(node, 1)) {
    return {decay.as(a.dtype())};
  }
  return {decay.as(a.dtype()), input_of_rank(node, builder, 3, "b", 3).apply("sigmoid")};
}

/// Each run of channels that is as long as the scale is normalised by itself.
Values lower_gated_rms_norm(Node node, Builder builder) {
  const Term x(builder, node.input(0));
  const Term scale = input_of_rank(node, builder, 1, "scale", 1);
  require(x.rank() > 0, "the input must not be a single number");
  require_shape(node.input(2), "gate", x.type().copy_shape());
  const std::string_view activation = node.string("activation", "silu");
  supported_if(activation == "silu" || activation == "swish" || activation == "sigmoid",
               "the activation '", activation, "' is not implemented");
  const int64_t last = x.rank() - 1;
  const Term unit =
      x.reshaped({x.extents(0, last), x.extent(last) / scale.extent(0), scale.extent(0)})
          .apply(
              "layer_norm",
              {{"axes", last + 1}, {"epsilon", node.real("epsilon", 1e-5F)}, {"keep_mean", true}});
  return {(unit * scale).reshaped({x.apply("shape")}) *
          Term(builder, node.input(2)).apply(activation == "sigmoid" ? "sigmoid" : "silu")};
}

Values lower_gated_add(Node node, Builder builder) {
  supported_if(!node.input(3), "input 'gate_weight' is not implemented");
  Shape shape = node.input(0).type().copy_shape();
  require(!shape.empty(), "the input must not be a single number");
  require_shape(node.input(1), "Y", shape);
  shape.back() = 1;
  require_shape(node.input(2), "gate", shape);
  return {Term(builder, node.input(1)) * node.input(2) + node.input(0)};
}

}  // namespace

Ops hybrid_layer_ops() {
  return {
      {.name = "CausalConvWithState",
       .inputs = {2, 4},
       .outputs = 2,
       .attributes = "activation channels_last dilation ndim state_window",
       .lower = lower_causal_conv},
      {.name = "LinearAttention",
       .inputs = {3, 6},
       .outputs = 2,
       .attributes = "chunk_size kv_num_heads q_num_heads scale state_window update_rule",
       .lower = lower_linear_attention},
      {.name = "LinearAttentionGate",
       .inputs = {3, 4},
       .outputs = {1, 2},
       .lower = lower_linear_attention_gate},
      {.name = "GatedRMSNorm",
       .inputs = 3,
       .attributes = "activation epsilon",
       .lower = lower_gated_rms_norm},
      {.name = "GatedAdd", .inputs = {3, 4}, .lower = lower_gated_add},
  };
}

}  // namespace hexrun::microsoft
