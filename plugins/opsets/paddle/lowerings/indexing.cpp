// Slices, and look-ups by index.
#include "hexrun/paddle_conventions.hpp"
#include "lowerings/creation.hpp"

namespace hexrun::paddle {
namespace {

Shape axes_of(const Site& site, std::string_view attribute, int64_t rank) {
  return normalize_axes(site.ints(attribute), rank);
}

Value slice(Site& site) {
  const Value x = site.in("Input");
  const Shape axes = axes_of(site, "axes", x.rank());
  const Shape removed = axes_of(site, "decrease_axis", x.rank());
  const Value starts = site.int_list("starts", {"StartsTensor", "StartsTensorList"});
  Value ends = site.int_list("ends", {"EndsTensor", "EndsTensorList"});
  if (!removed.empty()) {
    // Python's x[-1] is exported as the slice from -1 to 0.
    const Value last =
        site.op("and", {site.with("equal", starts, -1), site.with("equal", ends, 0)});
    ends = site.op("where", {last, site.builder.ints({INT64_MAX}), ends});
  }
  Value steps = site.builder.ints(Shape(axes.size(), 1));
  if (site.node().op() == "strided_slice") {
    steps = site.int_list("strides", {"StridesTensor", "StridesTensorList"});
    // Before Paddle 3, going backwards to -1 goes through the first element.
    const Term to_start =
        site.term(ends).with("equal", -1).with("and", site.with("less", steps, 0));
    ends =
        site.flag("as_python") ? ends : to_start.select(site.builder.ints({INT64_MIN + 1}), ends);
  }
  const Value part = site.op("slice", {x, starts, ends, steps}, {{"axes", axes}});
  return removed.empty() ? part : site.op("squeeze", {part}, {{"axes", removed}});
}

/// The new values are written for the slice as Python sees it, without `decrease_axes` and with
/// `none_axes`. This gives them the tensor's own axes.
Value with_tensors_axes(const Site& site, Value update, int64_t rank) {
  const Shape removed = axes_of(site, "decrease_axes", rank);
  const Shape added = site.ints("none_axes");
  Shape seen;  // For each axis that Python sees: the tensor's, or -1.
  for (int64_t axis = 0; axis <= rank; ++axis) {
    seen.insert(seen.end(), std::ranges::count(added, axis), -1);
    if (axis < rank && std::ranges::count(removed, axis) == 0) {
      seen.push_back(axis);
    }
  }
  Values target(rank, site.builder.ints({1}));
  for (int64_t back = 1; back <= std::min(update.rank(), std::ssize(seen)); ++back) {
    if (const int64_t axis = seen[seen.size() - back]; axis >= 0) {
      target[axis] = site.extents(update, update.rank() - back, update.rank() - back + 1);
    }
  }
  return site.reshaped(update, rank > 0 ? site.joined(target) : site.builder.ints({}));
}

Value set_value(Site& site) {
  const Value x = site.in("Input");
  const Shape axes = axes_of(site, "axes", x.rank());
  const Value update = site.optional("ValueTensor") ? site.cast(site.in("ValueTensor"), x.dtype())
                                                    : literal(site, x.dtype());
  const Value steps = site.int_list("steps", {"StepsTensorList"});
  return site.op(
      "update_slice",
      {x, site.int_list("starts", {"StartsTensorList"}), site.int_list("ends", {"EndsTensorList"}),
       steps.type().size() == 0 ? site.builder.ints(Shape(axes.size(), 1)) : steps,
       with_tensors_axes(site, update, x.rank())},
      {{"axes", axes}});
}

Value gather(Site& site) {
  const Value x = site.in("X");
  const Value index = site.in("Index");
  const int64_t axis = sdk::normalize_axis(site.fixed_int("axis", {"Axis"}, 0), x.rank());
  return site.op("gather",
                 {x, index.rank() == 2 ? site.op("squeeze", {index}, {{"axes", 1}}) : index},
                 {{"axis", axis}});
}

/// Paddle takes no negative index, where `base` would count from the end.
Value rows_of(const Site& site, Value table, Value ids) {
  return site.op("gather", {table, ids}, {{"axis", 0}, {"from_start_only", true}});
}

/// A row of the table is its least and greatest value, and then bytes, four to a float.
Term dequantized_rows(const Term& rows) {
  const int64_t last = rows.rank() - 1;
  const Term words =
      rows.sliced(last, 2, INT64_MAX).apply("bit_cast", {{"to", HXR_U32}}).as(HXR_I64);
  const Term bytes = words.unsqueezed({rows.rank()})
                         .with("shift_right", words.list({0, 8, 16, 24}))
                         .with("bit_and", 255)
                         .reshaped({words.extents(0, last), words.extent(last) * 4});
  const Term least = rows.sliced(last, 0, 1);
  return bytes.as(HXR_F32) * ((rows.sliced(last, 1, 2) - least) / 256) + least;
}

Value lookup_table(Site& site) {
  const Value given = site.cast(site.in("Ids"), HXR_I64);
  const bool is_column = site.node().op() != "lookup_table_v2";
  const Value ids = is_column ? site.op("squeeze", {given}, {{"axes", given.rank() - 1}}) : given;
  const Term stored = site.term(rows_of(site, float_weight(site, "W", 1), ids));
  const Value rows = site.node().op() == "lookup_table_dequant" ? dequantized_rows(stored) : stored;
  const int64_t padding = site.integer("padding_idx", -1);
  if (padding == -1) {
    return rows;
  }
  const Value is_padding =
      site.aligned(site.with("equal", ids, static_cast<double>(padding)), 0, rows.rank());
  return site.op("where", {is_padding, site.builder.scalar(0, rows.dtype()), rows});
}

Value one_hot(Site& site) {
  const Value classes = site.op("iota", {site.int_list("depth", {"depth_tensor"})});
  const Term x = site.term("X").as(HXR_I64);
  const Value given = site.node().op() == "one_hot" ? x.squeezed({x.rank() - 1}) : x;
  const Value ids = site.flag("allow_out_of_range") ? given : rows_of(site, classes, given);
  return site.cast(site.op("equal", {site.aligned(ids, 0, ids.rank() + 1), classes}),
                   from_paddle_dtype(site.integer("dtype", 5)));
}

Value where_index(Site& site) {
  return site.transposed(site.op("non_zero", {site.in("Condition")}), {1, 0});
}

Value gather_nd(Site& site) {
  const Term x = site.term("X");
  const Term index = site.term("Index");
  if (index.rank() > 0 && index.shape().back() == 0) {  // An empty tuple picks the whole.
    return x.with("expand", index.extents(0, index.rank() - 1).joined({x.apply("shape")}));
  }
  return x.with("gather_nd", index, {{"batch_axes", 0}});
}

Value index_select(Site& site) {
  const Term x = site.term("X");
  return x.gathered(sdk::normalize_axis(site.integer("dim", 0), x.rank()),
                    site.term("Index").flat());
}

Value take_along_axis(Site& site) {
  const Term x = site.term("Input");
  return x.with("gather_elements", site.in("Index"),
                {{"axis", sdk::normalize_axis(site.integer("Axis"), x.rank())}});
}

Value masked_select(Site& site) {
  const Term mask = site.term("Mask").with("expand", site.term("X").apply("shape"));
  return site.term("X")
      .with("expand", mask.apply("shape"))
      .flat()
      .gathered(0, mask.flat().apply("non_zero").flat());
}

Value scattered(const Site& site, Value x, Value indices, Value updates,
                std::string_view reduction) {
  return site.op("scatter_nd", {x, indices, updates}, {{"reduction", reduction}});
}

/// Without `overwrite`, a row becomes the sum of its updates, whatever it was.
Value scatter(Site& site) {
  const Term x = site.term("X");
  const Term rows = site.term("Ids").flat().unsqueezed({1});
  const Term given = site.term("Updates");
  const Term updates =
      given.rank() < x.rank() ? given.unsqueezed({0}) : given.sliced(0, x.count(0), rows.extent(0));
  if (site.flag("overwrite", true)) {
    return scattered(site, x, rows, updates, "none");
  }
  const Value cleared =
      scattered(site, x, rows, x.number(0).with("expand", updates.apply("shape")), "none");
  return scattered(site, cleared, rows, updates, "add");
}

Value scatter_nd_add(Site& site) {
  return scattered(site, site.in("X"), site.in("Index"), site.in("Updates"), "add");
}

Value gather_tree(Site& site) {
  return site.term("Ids").with("gather_elements",
                               site.helper("ancestors", {{"Parents", site.in("Parents")}}),
                               {{"axis", 2}});
}

Value unique(Site& site) {
  const Shape axes = site.ints("axis");
  const Term x = axes.empty() ? site.term("X").flat() : site.term("X");
  const int64_t axis = axes.empty() ? 0 : sdk::normalize_axis(axes[0], x.rank());
  Shape order = range_of_axes(0, x.rank());
  std::swap(order[0], order[axis]);
  const Values found = site.builder.node(
      {"unique", {site.transposed(x, order)}, {{"sorted", site.flag("is_sorted")}}, 3});
  const hxr_dtype dtype = from_paddle_dtype(site.integer("dtype", 3));
  for (const auto& [slot, index] :
       {std::pair("Indices", 0), {"Index", 1}, {"Counts", 2}, {"Count", 2}}) {
    site.set(slot, {site.cast(found[index], dtype)});
  }
  return x.gathered(axis, found[0]);
}

}  // namespace

Ops indexing_ops() {
  return {
      lowered("slice", slice),
      lowered("set_value", set_value),
      lowered("gather", gather),
      lowered("lookup_table", lookup_table),
      lowered("lookup_table_v2", lookup_table),
      lowered("one_hot_v2", one_hot),
      lowered("where_index", where_index),
      lowered("strided_slice", slice),
      lowered("lookup_table_dequant", lookup_table),
      lowered("one_hot", one_hot),
      lowered("gather_nd", gather_nd),
      lowered("index_select", index_select),
      lowered("take_along_axis", take_along_axis, "Result"),
      lowered("masked_select", masked_select, "Y"),
      lowered("scatter", scatter),
      lowered("scatter_nd_add", scatter_nd_add),
      lowered("gather_tree", gather_tree),
      lowered("unique", unique),
      lowered("unique_with_counts", unique),
  };
}

}  // namespace hexrun::paddle
