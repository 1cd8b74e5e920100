// Layer norms that are fused with the sum before them.
#include "operands.hpp"

namespace hexrun::microsoft {
namespace {

/// Normalises the last axis. With `keep_mean` it is RMS norm.
Term normalized_rows(Node node, const Term& x, Value gamma, bool keep_mean) {
  require_shape(gamma, "gamma", {x.shape().back()});
  return x.apply("layer_norm", {{"axes", x.rank() - 1},
                                {"epsilon", node.real("epsilon", 1e-12F)},
                                {"keep_mean", keep_mean}}) *
         gamma;
}

/// The outputs are the result, the mean, the inverse deviation and the sum.
Values lower_skip_norm(Node node, Builder builder) {
  const bool is_simplified = node.op() == "SkipSimplifiedLayerNormalization";
  const Term x(builder, node.input(0));
  require(x.rank() == 2 || x.rank() == 3, "the input must have rank 2 or 3, but is ", x.type());
  require_broadcasts_to(node.input(1).shape(), x.shape());
  const Term sum = plus_bias(x, node, is_simplified ? 3 : 4) + node.input(1);
  const Term scaled = normalized_rows(node, sum, node.input(2), is_simplified);
  Values results{is_simplified ? scaled : plus_bias(scaled, node, 3, "beta"), {}, {}, sum};
  if (is_wanted(node, 1) || is_wanted(node, 2)) {
    const Shape last{x.rank() - 1};
    const Term wide = sum.as(HXR_F32);
    const Term mean = wide.reduced("reduce_mean", last) * (is_simplified ? 0 : 1);
    const Term variance = ((wide - mean) * (wide - mean)).reduced("reduce_mean", last);
    results[1] = mean;
    results[2] = wide.number(1) / (variance + node.real("epsilon", 1e-12F)).apply("sqrt");
  }
  return results;
}

}  // namespace

Ops normalization_ops() {
  return {
      {.name = "SkipLayerNormalization",
       .inputs = {3, 5},
       .outputs = {1, 4},
       .attributes = "epsilon",
       .lower = lower_skip_norm},
      {.name = "SkipSimplifiedLayerNormalization",
       .inputs = {3, 4},
       .outputs = {1, 4},
       .attributes = "epsilon",
       .lower = lower_skip_norm},
  };
}

}  // namespace hexrun::microsoft
