// Losses and accuracy, which exported models keep as scores.
#include "lowerings/context.hpp"

namespace hexrun::paddle {
namespace {

Term total(const Term& x) { return x.reduced("reduce_sum", range_of_axes(0, x.rank()), false); }

Term is_ignored(const LoweringContext& context, const Term& labels) {
  return labels.with("equal", static_cast<double>(context.integer("ignore_index", -100)));
}

/// Minus the score of each label, or 0 if it is ignored. Along `axis` the labels have one index.
Term losses_of(const LoweringContext& context, const Term& scores, const Term& labels,
               int64_t axis) {
  const Term ignored = is_ignored(context, labels);
  const Term picked =
      scores.with("gather_elements", ignored.select(labels.number(0), labels), {{"axis", axis}});
  return ignored.select(scores.number(0), -picked);
}

Value cross_entropy(LoweringContext& context) {
  const Term x = context.term("Logits");
  const int64_t axis = sdk::normalize_axis(context.integer("axis", -1), x.rank());
  const bool has_logits = context.flag("use_softmax", true);
  const Term scores = has_logits ? x.apply("log_softmax", {{"axis", axis}}) : x.apply("log");
  context.set("Softmax", {has_logits ? x.apply("softmax", {{"axis", axis}}) : x});
  const Term labels = context.term("Label");
  if (!context.flag("soft_label")) {
    return losses_of(context, scores, labels.as(HXR_I64), axis);
  }
  return labels.with("equal", 0)
      .select(labels, -(scores * labels))
      .reduced("reduce_sum", Shape{axis});
}

/// A mean is weighted. If every label is ignored, it is 0.
Value nll_loss(LoweringContext& context) {
  const Term x = context.term("X");
  const Term labels = context.term("Label").as(HXR_I64).unsqueezed({1});
  const Term ignored = is_ignored(context, labels);
  const Term weights = ignored.select(
      x.number(0), context.optional("Weight") ? context.term("Weight").gathered(
                                                    0, ignored.select(labels.number(0), labels))
                                              : x.number(1));
  const Term losses = (losses_of(context, x, labels, 1) * weights).squeezed({1});
  const Term weight = total(weights);
  context.set("Total_weight", {weight});
  const std::string_view reduction = context.string("reduction", "mean");
  if (reduction == "mean") {
    return weight.with("equal", 0).select(total(losses), total(losses) / weight);
  }
  return reduction == "sum" ? total(losses) : losses;
}

/// -(y a + (1 - y) b), for labels y and the logarithms a and b of the two outcomes' chances.
Term binary_entropy(const Term& labels, const Term& of_one, const Term& of_zero) {
  return (labels - 1) * of_zero - labels * of_one;
}

Value bce_loss(LoweringContext& context) {
  constexpr double kLeastLogarithm = -100;
  const Term x = context.term("X");
  return binary_entropy(context.term("Label"), x.apply("log").with("max", kLeastLogarithm),
                        (-x).apply("log1p").with("max", kLeastLogarithm));
}

Value log_loss(LoweringContext& context) {
  const Term x = context.term("Predicted");
  const double epsilon = context.real("epsilon");
  return binary_entropy(context.term("Labels"), (x + epsilon).apply("log"),
                        (x.number(1) - x + epsilon).apply("log"));
}

/// Its `pos_weight` has been mixed with the labels already: it is 1 + (weight - 1) y.
Value bce_with_logits(LoweringContext& context) {
  const Term x = context.term("X");
  const Term labels = context.term("Label");
  const Term surprise = (-x).apply("softplus");
  Term losses = binary_entropy(labels, -surprise, -x.apply("softplus"));
  if (context.optional("pos_weight")) {
    losses = losses + (context.term("pos_weight") - 1) * surprise;
  }
  const Term ignored = is_ignored(context, labels);
  losses = ignored.select(x.number(0), losses);
  return context.flag("normalize")
             ? losses / total(ignored.apply("not").as(x.dtype())).with("max", 1)
             : losses;
}

Value huber_loss(LoweringContext& context) {
  const Term gap = context.term("Y") - context.in("X");
  const Term near = gap.apply("abs").with("min", context.real("delta"));
  context.set("Residual", {gap});
  return near * (gap.apply("abs") - near * 0.5);
}

Value kl_divergence(LoweringContext& context) {
  const Term x = context.term("X");
  const Term target = context.term("Target");
  const Term terms =
      context.flag("log_target")
          ? target.apply("exp") * (target - x)
          : target.with("less_equal", 0).select(x.number(0), target * (target.apply("log") - x));
  const std::string_view reduction = context.string("reduction", "mean");
  if (reduction == "none") {
    return terms;
  }
  const int64_t divided = reduction == "sum" ? 0 : reduction == "batchmean" ? 1 : terms.rank();
  return total(terms) / terms.volume(0, divided).as_scalar().as(x.dtype());
}

Value label_smooth(LoweringContext& context) {
  const Term x = context.term("X");
  const Term classes = x.extent(sdk::normalize_axis(-1, x.rank())).as(x.dtype());
  const Term prior =
      context.optional("PriorDist") ? context.term("PriorDist").flat() : x.number(1) / classes;
  const double epsilon = context.real("epsilon", 0);
  return x * (1 - epsilon) + prior * epsilon;
}

/// The indices are each sample's best classes, whose scores are not needed.
Value accuracy(LoweringContext& context) {
  context.pass_over({"Out"});
  const Term labels = context.term("Label").as(HXR_I64).flat();
  const Term hits = context.term("Indices").as(HXR_I64).with("equal", labels.unsqueezed({1}));
  const Term correct = total(hits.reduced("reduce_max", Shape{1}).as(HXR_I32));
  const Term samples = labels.extent(0).as_scalar().as(HXR_I32);
  context.set("Correct", {correct});
  context.set("Total", {samples});
  return correct.as(HXR_F32) / samples.with("max", 1).as(HXR_F32);
}

}  // namespace

Ops loss_ops() {
  return {
      lowered("softmax_with_cross_entropy", cross_entropy, "Loss"),
      lowered("nll_loss", nll_loss),
      lowered("bce_loss", bce_loss),
      lowered("log_loss", log_loss, "Loss"),
      lowered("sigmoid_cross_entropy_with_logits", bce_with_logits),
      lowered("huber_loss", huber_loss),
      lowered("kldiv_loss", kl_divergence, "Loss"),
      lowered("label_smooth", label_smooth),
      lowered("accuracy", accuracy, "Accuracy"),
  };
}

}  // namespace hexrun::paddle
