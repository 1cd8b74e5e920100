// Operators that write elements at indices: `scatter`, `index_put`, `put_along_axis`, `unpool`,
// `fold`, `segment_pool`, `bincount`, `histogram` and their like.
#include <map>

#include "lowerings/context.hpp"

namespace hexrun::paddle {
namespace {

using std::string_view_literals::operator""sv;

/// The last axis of `tuples` indexes the first axes of `x`.
Term scattered(const LoweringContext& context, Value x, Value tuples, Value updates,
               std::string_view reduction, bool exclude_old = false) {
  return context.term(context.op("scatter_reduce", {x, tuples, updates},
                                 {{"reduction", reduction}, {"exclude_old", exclude_old}}));
}

/// Without `overwrite`, a row becomes the sum of its updates, whatever it was.
Value scatter(LoweringContext& context) {
  const Term x = context.term("X");
  const Term rows = context.term("Ids").flat().unsqueezed({1});
  const Term given = context.term("Updates");
  const Term updates =
      given.rank() < x.rank() ? given.unsqueezed({0}) : given.sliced(0, x.count(0), rows.extent(0));
  return scattered(context, x, rows, updates, context.flag("overwrite", true) ? "none" : "add",
                   true);
}

Value scatter_nd_add(LoweringContext& context) {
  return scattered(context, context.in("X"), context.in("Index"), context.in("Updates"), "add");
}

Value index_add(LoweringContext& context) {
  const Term x = context.term("X");
  const int64_t axis = sdk::normalize_axis(context.integer("axis", 0), x.rank());
  return swapped_axes(
      scattered(context, swapped_axes(x, 0, axis), context.term("Index").flat().unsqueezed({1}),
                swapped_axes(context.term("AddValue"), 0, axis), "add"),
      0, axis);
}

/// A list of indices for each of the first axes. A mask gives one for each of its own axes.
Values indices_of(const LoweringContext& context) {
  Values indices;
  for (const Value given : context.list("indices")) {
    if (given.dtype() != HXR_BOOL) {
      indices.push_back(context.cast(given, HXR_I64));
      continue;
    }
    const Term places = context.term(given).apply("non_zero");
    for (int64_t axis = 0; axis < given.rank(); ++axis) {
      indices.push_back(places.picked(0, axis));
    }
  }
  return indices;
}

/// NumPy's `x[indices] = value`.
Value index_put(LoweringContext& context) {
  const Term x = context.term("x");
  const Term value = context.term("value").as(x.dtype());
  const Term first = context.term("indices");
  const bool accumulates = context.flag("accumulate");
  if (context.list("indices").size() == 1 && first.dtype() == HXR_BOOL &&
      value.type().size() == 1) {
    // No tensor is then sized by data.
    const Term mask = context.term(context.aligned(first, 0, x.rank()));
    return mask.select(accumulates ? x + value.as_scalar() : value.as_scalar(), x)
        .reshaped({x.apply("shape")});
  }
  Values indices = broadcast_together(context, indices_of(context));
  require(!indices.empty() && std::ssize(indices) <= x.rank(),
          "input 'indices' must address from 1 axis to all those of ", x.type(), ", but addresses ",
          indices.size());
  const Term shape =
      context.term(indices[0]).apply("shape").joined({x.extents(std::ssize(indices), x.rank())});
  const int64_t last = indices[0].rank();
  for (Value& index : indices) {
    index = context.term(index).unsqueezed({last});
  }
  return scattered(context, x, context.joined(indices, last),
                   value.with("expand", shape).reshaped({shape}), accumulates ? "add" : "none");
}

/// The values may reach beyond the indices.
Value put_along_axis(LoweringContext& context) {
  static const std::map<std::string_view, std::string_view> reductions{
      {"assign", "none"}, {"add", "add"},  {"mul", "mul"}, {"multiply", "mul"},
      {"mean", "mean"},   {"amax", "max"}, {"amin", "min"}};
  const std::string_view how = context.string("Reduce", "assign");
  supported_if(
      reductions.contains(how),
      "attribute 'Reduce' must be assign, add, mul, multiply, mean, amax or amin, but is '", how,
      "'");
  const Term x = context.term("Input");
  const Term index = context.term("Index");
  const Value updates =
      context.op("slice",
                 {context.term("Value").as(x.dtype()), x.list(Shape(index.rank())),
                  index.apply("shape"), x.list(Shape(index.rank(), 1))},
                 {{"axes", range_of_axes(0, index.rank())}});
  return context.op("scatter_reduce", {x, index, updates},
                    {{"axis", sdk::normalize_axis(context.integer("Axis"), x.rank())},
                     {"reduction", reductions.at(how)},
                     {"exclude_old", !context.flag("Include_self", true)}});
}

/// Each index is a place in its own plane.
Value unpool(LoweringContext& context) {
  const Term x = context.term("X");
  supported_if(!context.channels_last("data_format"),
               "channels that come last are not implemented");
  require(x.rank() > 2, "input 'X' must be [batch, channels, spatial axes...], but is ", x.type());
  const Shape spatial{x.rank() - 2};
  const Term given =
      context.term(context.int_list("output_size")).sliced(0, -spatial[0], INT64_MAX);
  const Term sizes = context.term(context.reshaped(given, spatial));
  const auto planes = [&](const Term& images) {
    return images.reshaped({x.extents(0, 2), x.volume(2, x.rank())});
  };
  const Term zeros =
      x.number(0).with("expand", x.extents(0, 2).joined({sizes.reduced("reduce_prod", Shape{0})}));
  return context
      .term(context.op("scatter_elements", {zeros, planes(context.term("Indices")), planes(x)},
                       {{"axis", 2}, {"reduction", "none"sv}}))
      .reshaped({x.extents(0, 2), sizes});
}

/// The paddings are the top, left, bottom and right.
Value fold(LoweringContext& context) {
  return context.op("fold", {context.in("X"), context.int_list("output_sizes")},
                    {{"window", context.ints("kernel_sizes")},
                     {"strides", context.ints("strides", {1, 1})},
                     {"dilations", context.ints("dilations", {1, 1})},
                     {"pads", context.ints("paddings", {0, 0, 0, 0})}});
}

/// Combines the rows that have the same label, into at least `least` rows. No label is negative.
Term grouped(const LoweringContext& context, const Term& rows, const Term& labels, Value least,
             std::string_view reduction) {
  const Term list = labels.as(HXR_I64).flat();
  const Term count = (list + 1).joined({least}).reduced("reduce_max", Shape{0});
  const Term checked =
      count.apply("iota").with("gather", list, {{"axis", 0}, {"from_start_only", true}});
  const Term zeros = rows.number(0).with("expand", count.joined({rows.extents(1, rows.rank())}));
  return scattered(context, zeros, checked.unsqueezed({1}), rows, reduction, true);
}

Value segment_pool(LoweringContext& context) {
  static const std::map<std::string_view, std::string_view> reductions{
      {"SUM", "add"}, {"MEAN", "mean"}, {"MAX", "max"}, {"MIN", "min"}};
  const std::string_view how = context.string("pooltype", "SUM");
  require(reductions.contains(how), "attribute 'pooltype' must be SUM, MEAN, MAX or MIN, but is '",
          how, "'");
  return grouped(context, context.term("X"), context.term("SegmentIds"), context.builder.ints({0}),
                 reductions.at(how));
}

/// What each element of `x` counts for: its weight, or else 1.
Term votes_of(const LoweringContext& context, const Term& x, std::string_view weights) {
  return context.optional(weights) ? context.term(weights).flat()
                                   : x.count(1).with("expand", x.apply("shape"));
}

Value bincount(LoweringContext& context) {
  const Term x = context.term("X").flat();
  const Term votes = votes_of(context, x, "Weights");
  const bool is_wide = context.optional("Weights") && votes.dtype() != HXR_F32;
  return grouped(context, is_wide ? votes.as(HXR_F64) : votes, x,
                 context.term(context.int_list("minlength")).as_count(), "add");
}

/// Equal bounds stand for the least and the greatest element.
Value histogram(LoweringContext& context) {
  const Term given = context.term("X").flat();
  const Term x = is_float(given.dtype()) ? given : given.as(HXR_F64);
  const auto bound = [&](std::string_view name, const char* op) {
    return context.real("min", 0) == context.real("max", 0)
               ? x.reduced(op, Shape{0})
               : given.number(context.real(name)).as(x.dtype());
  };
  const Term slack =
      bound("min", "reduce_min").with("equal", bound("max", "reduce_max")).as(x.dtype());
  const Term low = bound("min", "reduce_min") - slack;
  const Term high = bound("max", "reduce_max") + slack;
  const Term bins = x.count(context.integer("bins", 100));
  const Term places = ((x - low) * bins.as(x.dtype()) / (high - low)).as(HXR_I64);
  const Term inside = low.with("less_equal", x).with("and", x.with("less_equal", high));
  const Term counts = grouped(context, votes_of(context, x, "Weight"),
                              inside.select(places.with("min", bins - 1), bins), bins, "add")
                          .sliced(0, x.count(0), bins);
  if (!context.flag("density")) {
    return context.optional("Weight") ? counts.as(HXR_F32) : counts;
  }
  const Term shares = counts.as(HXR_F32) / counts.as(HXR_F32).reduced("reduce_sum", Shape{0});
  return shares * bins.as(HXR_F32) / (high - low).as(HXR_F32);
}

}  // namespace

Ops scatter_ops() {
  return {
      lowered("scatter", scatter),
      lowered("scatter_nd_add", scatter_nd_add),
      lowered("index_add", index_add),
      lowered("index_put", index_put, "out"),
      lowered("put_along_axis", put_along_axis, "Result"),
      lowered("unpool", unpool),
      lowered("unpool3d", unpool),
      lowered("fold", fold, "Y"),
      lowered("segment_pool", segment_pool),
      lowered("bincount", bincount),
      lowered("histogram", histogram),
  };
}

}  // namespace hexrun::paddle
