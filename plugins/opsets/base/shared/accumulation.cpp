// Scatters that several frontends have, which combine what lands on one element. No backend sees
// them.
#include "checks.hpp"

namespace hexrun::base {
namespace {

using std::string_view_literals::operator""sv;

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

/// col2im, the adjoint of im2col. Sums the columns, [batch, channels × taps, windows], into a
/// padded image, and crops that to the size in the second input.
Values lower_fold(Node node, Builder builder) {
  const Term columns(builder, node.input(0));
  require(columns.rank() == 3, "the input must be [batch, channels x kernel size, blocks], but is ", columns.type());
  const int64_t rank = std::ssize(node.ints("window"));
  const Term pads = columns.list(node.ints("pads", {}));
  const Term before = pads.sliced(0, 0, rank);
  const Term after = pads.sliced(0, rank, INT64_MAX);
  const Term extents = before + node.input(1) + after;
  const Term cells = extents.apply("window_cells", {{"window", node.ints("window")},
                                                    {"strides", node.ints("strides")},
                                                    {"dilations", node.ints("dilations")}});
  const Term planes = columns.extent(0).joined({columns.extent(1) / cells.extent(0)});
  const Term updates = columns.reshaped({planes, cells.volume(0, cells.rank())});
  const Values operands{
      columns.number(0).with("expand", planes.joined({extents.reduced("reduce_prod", Shape{0})})),
      cells.flat().with("expand", updates.apply("shape")), updates};
  const Term sums(builder,
                  builder.op("scatter_elements", operands, {{"axis", 2}, {"reduction", "add"sv}}));
  const Term none = columns.list({0, 0});
  return {sums.reshaped({planes, extents})
              .padded(none.joined({-before, none, -after}), sums.number(0))};
}

}  // namespace

Ops accumulation_ops() {
  return {
      {.name = "scatter_reduce",
       .inputs = 3,
       .attributes = "axis reduction exclude_old",
       .lower = lower_scatter_reduce},
      {.name = "fold",
       .inputs = 2,
       .attributes = "window strides dilations pads",
       .lower = lower_fold},
  };
}

}  // namespace hexrun::base
