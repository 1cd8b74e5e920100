// Operators that sort or search along an axis: `top_k`, `argsort`, `arg_max`, `kthvalue`, `median`,
// `mode`, `cummax`, `searchsorted` and `unique`.
#include "common/paddle_conventions.hpp"
#include "lowerings/context.hpp"

namespace hexrun::paddle {
namespace {

/// Paddle takes a scalar as a list of one.
Term with_an_axis(const LoweringContext& context) {
  return context.in("X").rank() == 0 ? context.term("X").flat() : context.term("X");
}

hxr_dtype index_dtype(const LoweringContext& context) {
  return context.integer("dtype", -1) < 0 ? HXR_I64 : from_paddle_dtype(context.integer("dtype"));
}

template <bool Smallest>
Value arg_extreme(LoweringContext& context) {
  const Term x = context.term("X");
  const bool flat = context.flag("flatten") || x.rank() == 0;
  const int64_t given = context.fixed_int("axis", {}, -1);
  const int64_t axis = flat ? 0 : sdk::normalize_axis(given, x.rank());
  Value places = (flat ? x.flat() : x).apply("arg_max", {{"axis", axis}, {"smallest", Smallest}});
  if (!context.flag("keepdims")) {
    places = context.op("squeeze", {places}, {{"axes", axis}});
  } else if (flat) {
    places = context.reshaped(places, Shape(x.rank(), 1));
  }
  return context.cast(places, index_dtype(context));
}

struct Ranking {
  Term values;
  Term indices;
};

Ranking ranked(const LoweringContext& context, Value x, int64_t axis, Value count, bool largest) {
  const Values results =
      context.builder.node({"top_k", {x, count}, {{"axis", axis}, {"smallest", !largest}}, 2});
  return {context.term(results[0]), context.term(results[1])};
}

/// Takes the first `count` along the operator's axis, or all of them if that is null.
Value first_in_order(LoweringContext& context, Value count, bool largest) {
  const Term x = with_an_axis(context);
  const int64_t axis = sdk::normalize_axis(context.integer("axis", -1), x.rank());
  const Ranking first = ranked(context, x, axis, count ? count : x.extent(axis), largest);
  const Shape added = range_of_axes(context.in("X").rank(), 1);
  context.set("Indices", {first.indices.squeezed(added)});
  return first.values.squeezed(added);
}

Value top_k(LoweringContext& context) {
  return first_in_order(context, context.int_list("k", {"K"}), context.flag("largest", true));
}

Value argsort(LoweringContext& context) {
  return first_in_order(context, {}, context.flag("descending"));
}

/// X as lines along a last axis, which is made of the operator's axes, or of all if it has none.
class Lines {
 public:
  explicit Lines(const LoweringContext& context, const Shape& default_axes = {})
      : context_(context),
        axes_(axes_or_all(context.ints("axis", default_axes), context.in("X").rank())) {}

  int64_t axis() const { return context_.in("X").rank() - std::ssize(axes_); }

  Ranking sorted() const {
    const Term x = context_.term("X");
    const Term moved = x.transposed(order_with_last(axes_, x.rank()));
    const Term length = moved.volume(axis(), x.rank());
    return ranked(context_, moved.reshaped({moved.extents(0, axis()), length}), axis(), length,
                  false);
  }

  /// From one place in each line.
  Term pick(const Term& lines, const Term& places) const {
    const Term each = places.with("expand", lines.extents(0, axis()).joined({lines.count(1)}));
    return lines.with("gather_elements", each, {{"axis", axis()}});
  }

  /// Gives what was picked the shape of the operator's results.
  Term result(const Term& picked) const {
    return picked.squeezed({axis()}).unsqueezed(context_.flag("keepdim") ? axes_ : Shape());
  }

 private:
  const LoweringContext& context_;
  Shape axes_;
};

Value results_at(LoweringContext& context, const Lines& lines, const Ranking& sorted,
                 const Term& places) {
  context.set("Indices", {lines.result(lines.pick(sorted.indices, places))});
  return lines.result(lines.pick(sorted.values, places));
}

Value kth_value(LoweringContext& context) {
  require(context.integer("k") > 0, "attribute 'k' must be positive, but is ",
          context.integer("k"));
  const Lines lines(context, {-1});
  return results_at(context, lines, lines.sorted(),
                    context.term("X").count(context.integer("k") - 1));
}

/// Gives the smallest of the most frequent values, and the index at which it last occurs.
Value mode(LoweringContext& context) {
  const Lines lines(context, {-1});
  const Ranking sorted = lines.sorted();
  const Term ends = search_sorted(context, sorted.values, sorted.values, true);
  const Term counts = ends - search_sorted(context, sorted.values, sorted.values, false);
  const Term commonest = counts.apply("arg_max", {{"axis", lines.axis()}});
  return results_at(context, lines, sorted, lines.pick(ends, commonest) - 1);
}

/// A NaN sorts last. Unless they are skipped, the first NaN of a line is its median.
template <bool SkipsNan>
Value median(LoweringContext& context) {
  const Lines lines(context);
  const Ranking sorted = lines.sorted();
  const Term& x = sorted.values;
  const Term numbers = x.with("equal", x).as(HXR_I64).reduced("reduce_sum", Shape{lines.axis()});
  const Term is_nan = numbers.with("less", SkipsNan ? x.count(1) : x.extent(lines.axis()));
  const Term lower = is_nan.select(numbers, (numbers - 1) / 2);
  if (context.string("mode", "avg") == "min") {
    return results_at(context, lines, sorted, lower);
  }
  const Term upper = is_nan.select(numbers, numbers / 2);
  const Term reals = as_real(x);
  return lines.result(lines.pick(reals, lower) * 0.5 + lines.pick(reals, upper) * 0.5);
}

template <bool Smallest>
Value running_extreme(LoweringContext& context) {
  const Term x = with_an_axis(context);
  const int64_t last = x.rank() - 1;
  const int64_t axis = sdk::normalize_axis(context.integer("axis", -1), x.rank());
  const Term lines = swapped_axes(x, axis, last);
  const Term places =
      context.helper("running_best", {{"X", widened(lines)}}, {{"smallest", Smallest}});
  const auto restored = [&](const Term& result) {
    return swapped_axes(result, axis, last).squeezed(range_of_axes(context.in("X").rank(), 1));
  };
  context.set("Indices", {restored(places).as(index_dtype(context))});
  return restored(lines.with("gather_elements", places, {{"axis", last}}));
}

Value searchsorted(LoweringContext& context) {
  return search_sorted(context, context.term("SortedSequence"), context.term("Values"),
                       context.flag("right"))
      .as(context.flag("out_int32") ? HXR_I32 : HXR_I64);
}

/// X with what is compared along its first axis, and the axis that that was.
std::pair<Term, int64_t> compared_rows(const LoweringContext& context) {
  const Shape axes = context.ints("axis");
  const Term x = axes.empty() ? context.term("X").flat() : context.term("X");
  const int64_t axis = axes.empty() ? 0 : sdk::normalize_axis(axes[0], x.rank());
  return {swapped_axes(x, 0, axis), axis};
}

Value unique(LoweringContext& context) {
  const auto [rows, axis] = compared_rows(context);
  const Values found =
      context.builder.node({"unique", {rows}, {{"sorted", context.flag("is_sorted")}}, 3});
  for (const auto& [slot, index] :
       {std::pair("Indices", 0), {"Index", 1}, {"Counts", 2}, {"Count", 2}}) {
    context.set(slot, {context.cast(found[index], index_dtype(context))});
  }
  return swapped_axes(rows.gathered(0, found[0]), 0, axis);
}

Value unique_consecutive(LoweringContext& context) {
  const auto [rows, axis] = compared_rows(context);
  const Term places = rows.positions(0);
  const Term repeats = rows.with("equal", rows.gathered(0, (places - 1).with("max", 0)))
                           .apply("flatten", {{"axis", 1}})
                           .reduced("reduce_min", Shape{1}, false);
  const Term is_first = repeats.apply("not").with("or", places.with("equal", 0));
  const Term firsts = is_first.apply("non_zero").flat();
  const Term ends = firsts.joined({rows.extent(0)}).sliced(0, 1, INT64_MAX);
  context.set(
      "Index",
      {(is_first.as(HXR_I64).apply("cum_sum", {{"axis", 0}}) - 1).as(index_dtype(context))});
  context.set("Counts", {(ends - firsts).as(index_dtype(context))});
  return swapped_axes(rows.gathered(0, firsts), 0, axis);
}

}  // namespace

Term search_sorted(const LoweringContext& context, const Term& sorted, const Term& values,
                   bool right) {
  const bool is_alike = sorted.dtype() == values.dtype();
  const auto comparable = [&](const Term& x) { return is_alike ? widened(x) : x.as(HXR_F64); };
  return context.helper("insertion_points",
                        {{"Sorted", comparable(sorted)}, {"X", comparable(values)}},
                        {{"right", right}});
}

Ops sort_and_top_k_ops() {
  return {
      lowered("arg_max", arg_extreme<false>),
      lowered("arg_min", arg_extreme<true>),
      lowered("top_k", top_k),
      lowered("top_k_v2", top_k),
      lowered("argsort", argsort),
      lowered("kthvalue", kth_value),
      lowered("mode", mode),
      lowered("median", median<false>),
      lowered("nanmedian", median<true>),
      lowered("cummax", running_extreme<false>),
      lowered("cummin", running_extreme<true>),
      lowered("searchsorted", searchsorted),
      lowered("unique", unique),
      lowered("unique_with_counts", unique),
      lowered("unique_consecutive", unique_consecutive),
  };
}

}  // namespace hexrun::paddle
