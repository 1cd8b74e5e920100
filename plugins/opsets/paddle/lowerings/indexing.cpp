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
  const Value part = site.op("slice", {x, starts, ends, site.builder.ints(Shape(axes.size(), 1))},
                             {{"axes", axes}});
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

Value lookup_table(Site& site) {
  const Value given = site.cast(site.in("Ids"), HXR_I64);
  const bool is_column = site.node().op() == "lookup_table";
  const Value ids = is_column ? site.op("squeeze", {given}, {{"axes", given.rank() - 1}}) : given;
  const Value rows = rows_of(site, float_weight(site, "W", 1), ids);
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
  const Value given = site.cast(site.in("X"), HXR_I64);
  const Value ids = site.flag("allow_out_of_range") ? given : rows_of(site, classes, given);
  return site.cast(site.op("equal", {site.aligned(ids, 0, ids.rank() + 1), classes}),
                   from_paddle_dtype(site.integer("dtype", 5)));
}

Value where_index(Site& site) {
  return site.transposed(site.op("non_zero", {site.in("Condition")}), {1, 0});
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
  };
}

}  // namespace hexrun::paddle
