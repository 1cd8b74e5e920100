// Operators that sort or search along an axis: `top_k`, `argsort`, `arg_max`, `kthvalue`, `median`,
// `mode`, `cummax`, `searchsorted` and `unique`.
#include "common/paddle_conventions.hpp"
#include "lowerings/site.hpp"

namespace hexrun::paddle {
namespace {

/// Paddle takes a scalar as a list of one.
Term with_an_axis(const Site& site) {
  return site.in("X").rank() == 0 ? site.term("X").flat() : site.term("X");
}

hxr_dtype index_dtype(const Site& site) {
  return site.integer("dtype", -1) < 0 ? HXR_I64 : from_paddle_dtype(site.integer("dtype"));
}

template <bool Smallest>
Value arg_extreme(Site& site) {
  const Term x = site.term("X");
  const bool flat = site.flag("flatten") || x.rank() == 0;
  const int64_t given = site.fixed_int("axis", {}, -1);
  const int64_t axis = flat ? 0 : sdk::normalize_axis(given, x.rank());
  Value places = (flat ? x.flat() : x).apply("arg_max", {{"axis", axis}, {"smallest", Smallest}});
  if (!site.flag("keepdims")) {
    places = site.op("squeeze", {places}, {{"axes", axis}});
  } else if (flat) {
    places = site.reshaped(places, Shape(x.rank(), 1));
  }
  return site.cast(places, index_dtype(site));
}

struct Ranking {
  Term values;
  Term indices;
};

Ranking ranked(const Site& site, Value x, int64_t axis, Value count, bool largest) {
  const Values results =
      site.builder.node({"top_k", {x, count}, {{"axis", axis}, {"smallest", !largest}}, 2});
  return {site.term(results[0]), site.term(results[1])};
}

/// Takes the first `count` along the operator's axis, or all of them if that is null.
Value first_in_order(Site& site, Value count, bool largest) {
  const Term x = with_an_axis(site);
  const int64_t axis = sdk::normalize_axis(site.integer("axis", -1), x.rank());
  const Ranking first = ranked(site, x, axis, count ? count : x.extent(axis), largest);
  const Shape added = range_of_axes(site.in("X").rank(), 1);
  site.set("Indices", {first.indices.squeezed(added)});
  return first.values.squeezed(added);
}

Value top_k(Site& site) {
  return first_in_order(site, site.int_list("k", {"K"}), site.flag("largest", true));
}

Value argsort(Site& site) { return first_in_order(site, {}, site.flag("descending")); }

/// X as lines along a last axis, which is made of the operator's axes, or of all if it has none.
class Lines {
 public:
  explicit Lines(const Site& site, const Shape& default_axes = {})
      : site_(site), axes_(axes_or_all(site.ints("axis", default_axes), site.in("X").rank())) {}

  int64_t axis() const { return site_.in("X").rank() - std::ssize(axes_); }

  Ranking sorted() const {
    const Term x = site_.term("X");
    const Term moved = x.transposed(order_with_last(axes_, x.rank()));
    const Term length = moved.volume(axis(), x.rank());
    return ranked(site_, moved.reshaped({moved.extents(0, axis()), length}), axis(), length, false);
  }

  /// From one place in each line.
  Term pick(const Term& lines, const Term& places) const {
    const Term each = places.with("expand", lines.extents(0, axis()).joined({lines.count(1)}));
    return lines.with("gather_elements", each, {{"axis", axis()}});
  }

  /// Gives what was picked the shape of the operator's results.
  Term result(const Term& picked) const {
    return picked.squeezed({axis()}).unsqueezed(site_.flag("keepdim") ? axes_ : Shape());
  }

 private:
  const Site& site_;
  Shape axes_;
};

Value results_at(Site& site, const Lines& lines, const Ranking& sorted, const Term& places) {
  site.set("Indices", {lines.result(lines.pick(sorted.indices, places))});
  return lines.result(lines.pick(sorted.values, places));
}

Value kth_value(Site& site) {
  require(site.integer("k") > 0, "attribute 'k' must be positive, but is ", site.integer("k"));
  const Lines lines(site, {-1});
  return results_at(site, lines, lines.sorted(), site.term("X").count(site.integer("k") - 1));
}

/// The least of the commonest values, where it last occurs.
Value mode(Site& site) {
  const Lines lines(site, {-1});
  const Ranking sorted = lines.sorted();
  const Term ends = search_sorted(site, sorted.values, sorted.values, true);
  const Term counts = ends - search_sorted(site, sorted.values, sorted.values, false);
  const Term commonest = counts.apply("arg_max", {{"axis", lines.axis()}});
  return results_at(site, lines, sorted, lines.pick(ends, commonest) - 1);
}

/// A NaN sorts last. Unless they are skipped, the first NaN of a line is its median.
template <bool SkipsNan>
Value median(Site& site) {
  const Lines lines(site);
  const Ranking sorted = lines.sorted();
  const Term& x = sorted.values;
  const Term numbers = x.with("equal", x).as(HXR_I64).reduced("reduce_sum", Shape{lines.axis()});
  const Term is_nan = numbers.with("less", SkipsNan ? x.count(1) : x.extent(lines.axis()));
  const Term lower = is_nan.select(numbers, (numbers - 1) / 2);
  if (site.string("mode", "avg") == "min") {
    return results_at(site, lines, sorted, lower);
  }
  const Term upper = is_nan.select(numbers, numbers / 2);
  const Term reals = as_real(x);
  return lines.result(lines.pick(reals, lower) * 0.5 + lines.pick(reals, upper) * 0.5);
}

template <bool Smallest>
Value running_extreme(Site& site) {
  const Term x = with_an_axis(site);
  const int64_t last = x.rank() - 1;
  const int64_t axis = sdk::normalize_axis(site.integer("axis", -1), x.rank());
  const Term lines = swapped_axes(x, axis, last);
  const Term places =
      site.helper("running_best", {{"X", widened(lines)}}, {{"smallest", Smallest}});
  const auto restored = [&](const Term& result) {
    return swapped_axes(result, axis, last).squeezed(range_of_axes(site.in("X").rank(), 1));
  };
  site.set("Indices", {restored(places).as(index_dtype(site))});
  return restored(lines.with("gather_elements", places, {{"axis", last}}));
}

Value searchsorted(Site& site) {
  return search_sorted(site, site.term("SortedSequence"), site.term("Values"), site.flag("right"))
      .as(site.flag("out_int32") ? HXR_I32 : HXR_I64);
}

/// X with what is compared along its first axis, and the axis that that was.
std::pair<Term, int64_t> compared_rows(const Site& site) {
  const Shape axes = site.ints("axis");
  const Term x = axes.empty() ? site.term("X").flat() : site.term("X");
  const int64_t axis = axes.empty() ? 0 : sdk::normalize_axis(axes[0], x.rank());
  return {swapped_axes(x, 0, axis), axis};
}

Value unique(Site& site) {
  const auto [rows, axis] = compared_rows(site);
  const Values found =
      site.builder.node({"unique", {rows}, {{"sorted", site.flag("is_sorted")}}, 3});
  for (const auto& [slot, index] :
       {std::pair("Indices", 0), {"Index", 1}, {"Counts", 2}, {"Count", 2}}) {
    site.set(slot, {site.cast(found[index], index_dtype(site))});
  }
  return swapped_axes(rows.gathered(0, found[0]), 0, axis);
}

Value unique_consecutive(Site& site) {
  const auto [rows, axis] = compared_rows(site);
  const Term places = rows.positions(0);
  const Term repeats = rows.with("equal", rows.gathered(0, (places - 1).with("max", 0)))
                           .apply("flatten", {{"axis", 1}})
                           .reduced("reduce_min", Shape{1}, false);
  const Term is_first = repeats.apply("not").with("or", places.with("equal", 0));
  const Term firsts = is_first.apply("non_zero").flat();
  const Term ends = firsts.joined({rows.extent(0)}).sliced(0, 1, INT64_MAX);
  site.set("Index",
           {(is_first.as(HXR_I64).apply("cum_sum", {{"axis", 0}}) - 1).as(index_dtype(site))});
  site.set("Counts", {(ends - firsts).as(index_dtype(site))});
  return swapped_axes(rows.gathered(0, firsts), 0, axis);
}

}  // namespace

Term search_sorted(const Site& site, const Term& sorted, const Term& values, bool right) {
  const bool is_alike = sorted.dtype() == values.dtype();
  const auto comparable = [&](const Term& x) { return is_alike ? widened(x) : x.as(HXR_F64); };
  return site.helper("insertion_points",
                     {{"Sorted", comparable(sorted)}, {"X", comparable(values)}},
                     {{"right", right}});
}

Ops ranking_ops() {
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
