// Slices, and look-ups by index.
#include "common/paddle_conventions.hpp"
#include "lowerings/creation.hpp"

namespace hexrun::paddle {
namespace {

Shape axes_of(const Site& site, std::string_view attribute, int64_t rank) {
  return normalize_axes(site.ints(attribute), rank);
}

/// In Python, a slice that goes backwards from before the first element is empty. `base` starts it
/// at that element, and so it must end there.
Value python_ends(const Site& site, const Shape& axes, Value starts, Value ends, Value steps) {
  const auto all_from = [](Value list, int64_t least) {
    return list.is_constant() && std::ranges::all_of(list.load().to_vector<int64_t>(),
                                                     [&](int64_t one) { return one >= least; });
  };
  if (all_from(steps, 0) || all_from(starts, -1)) {
    return ends;
  }
  const Term extents = site.term("Input").apply("shape").gathered(0, site.builder.ints(axes));
  return site.term(starts)
      .with("less", -extents)
      .with("and", site.with("less", steps, 0))
      .select(extents.number(0), ends);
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
    ends = site.flag("as_python") ? python_ends(site, axes, starts, ends, steps)
                                  : to_start.select(site.builder.ints({INT64_MIN + 1}), ends);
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
  const Value starts = site.int_list("starts", {"StartsTensorList"});
  const Value given = site.int_list("steps", {"StepsTensorList"});
  const Value steps = given.type().size() == 0 ? site.builder.ints(Shape(axes.size(), 1)) : given;
  const Value ends =
      python_ends(site, axes, starts, site.int_list("ends", {"EndsTensorList"}), steps);
  return site.op("update_slice",
                 {x, starts, ends, steps, with_tensors_axes(site, update, x.rank())},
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
  const Value classes =
      site.term(site.int_list("depth", {"depth_tensor"})).as_count().apply("iota");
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

Value index_sample(Site& site) {
  return site.term("X").with("gather_elements", site.in("Index"), {{"axis", 1}});
}

/// There is one count for all, or one for each index of the axis.
Value repeat_interleave(Site& site) {
  const Term x = site.term("X");
  const int64_t axis = sdk::normalize_axis(site.integer("dim", 0), x.rank());
  const Term counts = site.term(site.int_list("Repeats", {"RepeatsTensor"}));
  if (!site.optional("RepeatsTensor")) {
    return x.unsqueezed({axis + 1})
        .with("expand", counts.joined({x.list(Shape(x.rank() - axis - 1, 1))}))
        .reshaped({x.extents(0, axis), x.extent(axis) * counts, x.extents(axis + 1, x.rank())});
  }
  const Term each = counts.with("expand", x.extent(axis));
  const Term places = each.reduced("reduce_sum", Shape{0}).apply("iota");
  return x.gathered(axis, search_sorted(site, each.apply("cum_sum", {{"axis", 0}}), places, true));
}

/// Each row comes from the tensor that its id names.
Value multiplex(Site& site) {
  const Term ids = site.term("Ids").as(HXR_I64).flat();
  const Term rows = ids * site.term("X").extent(0) + ids.positions(0);
  return rows_of(site, site.joined(site.list("X")), rows);
}

Value shard_index(Site& site) {
  const Term x = site.term("X");
  const Term shards = x.count(site.integer("nshards"));
  const Term size = ((x.count(site.integer("index_num")) + shards - 1) / shards).as(x.dtype());
  return (x / size)
      .with("equal", site.real("shard_id"))
      .select(x.with("mod", size), x.number(site.real("ignore_value", -1)));
}

Value gather_tree(Site& site) {
  return site.term("Ids").with("gather_elements",
                               site.helper("ancestors", {{"Parents", site.in("Parents")}}),
                               {{"axis", 2}});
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
      lowered("gather_tree", gather_tree),
      lowered("index_sample", index_sample),
      lowered("repeat_interleave", repeat_interleave),
      lowered("multiplex", multiplex),
      lowered("shard_index", shard_index),
  };
}

}  // namespace hexrun::paddle
