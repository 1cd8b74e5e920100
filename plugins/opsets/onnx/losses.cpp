// Losses, which exported graphs keep for evaluation.
#include "operands.hpp"

namespace hexrun::onnx {
namespace {

Term negative_log_likelihood(Node node, Builder builder, const Term& scores) {
  const std::string_view reduction = choice_of(node, "reduction", {"mean", "sum", "none"});
  const Term given = Term(builder, node.input(1)).as(HXR_I64);
  require(scores.rank() == given.rank() + 1 && given.rank() > 0,
          "the labels must have the shape of the scores ", scores.shape(),
          " without the class axis, but are ", given.shape());
  const Term is_ignored =
      given.with("equal", given.count(node.integer("ignore_index", INT64_MIN + 1)));
  const Term labels = is_ignored.select(given.number(0), given);
  const Term zero = scores.number(0);
  const Term weights = is_ignored.select(
      zero, node.input(2) ? Term(builder, node.input(2)).gathered(0, labels) : scores.number(1));
  const Term picked =
      scores.with("gather_elements", labels.unsqueezed({1}), {{"axis", 1}}).squeezed({1});
  const Term losses = is_ignored.select(zero, -picked) * weights;
  const auto total = [](const Term& x) {
    return x.reduced("reduce_sum", range_of_axes(0, x.rank()), false);
  };
  if (reduction == "none") {
    return losses;
  }
  return reduction == "sum" ? total(losses) : total(losses) / total(weights);
}

Values lower_likelihood(Node node, Builder builder) {
  return {negative_log_likelihood(node, builder, {builder, node.input(0)})};
}

Values lower_cross_entropy(Node node, Builder builder) {
  const Term logarithms = Term(builder, node.input(0)).apply("log_softmax", {{"axis", 1}});
  return {negative_log_likelihood(node, builder, logarithms), logarithms};
}

}  // namespace

Ops loss_ops() {
  return {
      {.name = "NegativeLogLikelihoodLoss",
       .since = 12,
       .inputs = {2, 3},
       .attributes = "ignore_index reduction",
       .lower = lower_likelihood},
      {.name = "SoftmaxCrossEntropyLoss",
       .since = 12,
       .inputs = {2, 3},
       .outputs = {1, 2},
       .attributes = "ignore_index reduction",
       .lower = lower_cross_entropy},
  };
}

}  // namespace hexrun::onnx
