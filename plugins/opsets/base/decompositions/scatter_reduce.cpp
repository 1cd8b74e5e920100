// `scatter_reduce`: a scatter that combines the updates of one element, by a sum, a product, a mean
// or an extreme.
#include "checks.hpp"

namespace hexrun::base {
namespace {

Term filled_like(const Term& x, double value) {
  return x.number(value).with("expand", x.apply("shape"));
}

/// With an `axis` it is `scatter_elements`, and without one `scatter_nd`. With `exclude_old`, an
/// element that has updates is made of those alone. A mean is summed in doubles, where it cannot
/// wrap, and integers round down.
Values lower_scatter_reduce(Node node, Builder builder) {
  const auto scatter = [&](Value x, Value updates, std::string_view reduction) {
    const Values operands{x, node.input(1), updates};
    return Term(builder,
                node.has("axis")
                    ? builder.op("scatter_elements", operands,
                                 {{"axis", node.integer("axis")}, {"reduction", reduction}})
                    : builder.op("scatter_nd", operands, {{"reduction", reduction}}));
  };
  const auto reduce = [&](const Term& x, const Term& updates, std::string_view reduction) {
    if (!node.flag("exclude_old") || reduction == "none") {
      return scatter(x, updates, reduction);
    }
    const bool picks = reduction == "max" || reduction == "min";
    const Term neutral = picks ? updates : filled_like(updates, reduction == "mul" ? 1 : 0);
    return scatter(scatter(x, neutral, "none"), updates, reduction);
  };
  const Term x(builder, node.input(0));
  const Term updates(builder, node.input(2));
  if (node.string("reduction") != "mean") {
    return {reduce(x, updates, node.string("reduction"))};
  }
  const Term wide = x.as(HXR_F64);
  const Term wide_updates = updates.as(HXR_F64);
  const Term hits = scatter(filled_like(wide, 0), filled_like(wide_updates, 1), "add");
  const Term means =
      reduce(wide, wide_updates, "add") / (hits + (node.flag("exclude_old") ? 0 : 1));
  const Term rounded = is_float(x.dtype()) ? means : means.apply("floor");
  return {hits.with("equal", 0).select(x, rounded.as(x.dtype()))};
}

}  // namespace

Ops scatter_reduce_ops() {
  return {
      {.name = "scatter_reduce",
       .inputs = 3,
       .attributes = "axis reduction exclude_old",
       .lower = lower_scatter_reduce},
  };
}

}  // namespace hexrun::base
