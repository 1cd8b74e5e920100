// Slices, and look-ups by index.
#include "common/paddle_conventions.hpp"
#include "lowerings/creation.hpp"

namespace hexrun::paddle {
namespace {

Shape axes_of(const LoweringContext& context, std::string_view attribute, int64_t rank) {
  return normalize_axes(context.ints(attribute), rank);
}

/// In Python, a slice that goes backwards from before the first element is empty. `base` starts it
/// at that element, and so it must end there.
Value python_ends(const LoweringContext& context, const Shape& axes, Value starts, Value ends,
                  Value steps) {
  const auto all_from = [](Value list, int64_t least) {
    return list.is_constant() && std::ranges::all_of(list.load().to_vector<int64_t>(),
                                                     [&](int64_t one) { return one >= least; });
  };
  if (all_from(steps, 0) || all_from(starts, -1)) {
    return ends;
  }
  const Term extents = context.term("Input").apply("shape").gathered(0, context.builder.ints(axes));
  return context.term(starts)
      .with("less", -extents)
      .with("and", context.with("less", steps, 0))
      .select(extents.number(0), ends);
}

Value slice(LoweringContext& context) {
  const Value x = context.in("Input");
  const Shape axes = axes_of(context, "axes", x.rank());
  const Shape removed = axes_of(context, "decrease_axis", x.rank());
  const Value starts = context.int_list("starts", {"StartsTensor", "StartsTensorList"});
  Value ends = context.int_list("ends", {"EndsTensor", "EndsTensorList"});
  if (!removed.empty()) {
    // Python's x[-1] is exported as the slice from -1 to 0.
    const Value last =
        context.op("and", {context.with("equal", starts, -1), context.with("equal", ends, 0)});
    ends = context.op("where", {last, context.builder.ints({INT64_MAX}), ends});
  }
  Value steps = context.builder.ints(Shape(axes.size(), 1));
  if (context.node().op() == "strided_slice") {
    steps = context.int_list("strides", {"StridesTensor", "StridesTensorList"});
    // Before Paddle 3, going backwards to -1 goes through the first element.
    const Term to_start =
        context.term(ends).with("equal", -1).with("and", context.with("less", steps, 0));
    ends = context.flag("as_python") ? python_ends(context, axes, starts, ends, steps)
                                     : to_start.select(context.builder.ints({INT64_MIN + 1}), ends);
  }
  const Value part = context.op("slice", {x, starts, ends, steps}, {{"axes", axes}});
  return removed.empty() ? part : context.op("squeeze", {part}, {{"axes", removed}});
}

/// The new values are written for the slice as Python sees it, without `decrease_axes` and with
/// `none_axes`. This gives them the tensor's own axes.
Value with_tensors_axes(const LoweringContext& context, Value update, int64_t rank) {
  const Shape removed = axes_of(context, "decrease_axes", rank);
  const Shape added = context.ints("none_axes");
  Shape seen;  // For each axis that Python sees: the tensor's, or -1.
  for (int64_t axis = 0; axis <= rank; ++axis) {
    seen.insert(seen.end(), std::ranges::count(added, axis), -1);
    if (axis < rank && std::ranges::count(removed, axis) == 0) {
      seen.push_back(axis);
    }
  }
  Values target(rank, context.builder.ints({1}));
  for (int64_t back = 1; back <= std::min(update.rank(), std::ssize(seen)); ++back) {
    if (const int64_t axis = seen[seen.size() - back]; axis >= 0) {
      target[axis] = context.extents(update, update.rank() - back, update.rank() - back + 1);
    }
  }
  return context.reshaped(update, rank > 0 ? context.joined(target) : context.builder.ints({}));
}

Value set_value(LoweringContext& context) {
  const Value x = context.in("Input");
  const Shape axes = axes_of(context, "axes", x.rank());
  const Value update = context.optional("ValueTensor")
                           ? context.cast(context.in("ValueTensor"), x.dtype())
                           : literal(context, x.dtype());
  const Value starts = context.int_list("starts", {"StartsTensorList"});
  const Value given = context.int_list("steps", {"StepsTensorList"});
  const Value steps =
      given.type().size() == 0 ? context.builder.ints(Shape(axes.size(), 1)) : given;
  const Value ends =
      python_ends(context, axes, starts, context.int_list("ends", {"EndsTensorList"}), steps);
  return context.op("update_slice",
                    {x, starts, ends, steps, with_tensors_axes(context, update, x.rank())},
                    {{"axes", axes}});
}

Value gather(LoweringContext& context) {
  const Value x = context.in("X");
  const Value index = context.in("Index");
  const int64_t axis = sdk::normalize_axis(context.fixed_int("axis", {"Axis"}, 0), x.rank());
  return context.op("gather",
                    {x, index.rank() == 2 ? context.op("squeeze", {index}, {{"axes", 1}}) : index},
                    {{"axis", axis}});
}

/// Paddle takes no negative index, where `base` would count from the end.
Value rows_of(const LoweringContext& context, Value table, Value ids) {
  return context.op("gather", {table, ids}, {{"axis", 0}, {"from_start_only", true}});
}

/// A row of the table holds its minimum and its maximum, and then 8-bit codes, packed four to a
/// float.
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

Value lookup_table(LoweringContext& context) {
  const Value given = context.cast(context.in("Ids"), HXR_I64);
  const bool is_column = context.node().op() != "lookup_table_v2";
  const Value ids =
      is_column ? context.op("squeeze", {given}, {{"axes", given.rank() - 1}}) : given;
  const Term stored = context.term(rows_of(context, float_weight(context, "W", 1), ids));
  const Value rows =
      context.node().op() == "lookup_table_dequant" ? dequantized_rows(stored) : stored;
  const int64_t padding = context.integer("padding_idx", -1);
  if (padding == -1) {
    return rows;
  }
  const Value is_padding =
      context.aligned(context.with("equal", ids, static_cast<double>(padding)), 0, rows.rank());
  return context.op("where", {is_padding, context.builder.scalar(0, rows.dtype()), rows});
}

Value one_hot(LoweringContext& context) {
  const Value classes =
      context.term(context.int_list("depth", {"depth_tensor"})).as_count().apply("iota");
  const Term x = context.term("X").as(HXR_I64);
  const Value given = context.node().op() == "one_hot" ? x.squeezed({x.rank() - 1}) : x;
  const Value ids = context.flag("allow_out_of_range") ? given : rows_of(context, classes, given);
  return context.cast(context.op("equal", {context.aligned(ids, 0, ids.rank() + 1), classes}),
                      from_paddle_dtype(context.integer("dtype", 5)));
}

Value where_index(LoweringContext& context) {
  return context.transposed(context.op("non_zero", {context.in("Condition")}), {1, 0});
}

Value gather_nd(LoweringContext& context) {
  const Term x = context.term("X");
  const Term index = context.term("Index");
  if (index.rank() > 0 && index.shape().back() == 0) {  // An empty tuple picks the whole.
    return x.with("expand", index.extents(0, index.rank() - 1).joined({x.apply("shape")}));
  }
  return x.with("gather_nd", index, {{"batch_axes", 0}});
}

Value index_select(LoweringContext& context) {
  const Term x = context.term("X");
  return x.gathered(sdk::normalize_axis(context.integer("dim", 0), x.rank()),
                    context.term("Index").flat());
}

Value take_along_axis(LoweringContext& context) {
  const Term x = context.term("Input");
  return x.with("gather_elements", context.in("Index"),
                {{"axis", sdk::normalize_axis(context.integer("Axis"), x.rank())}});
}

Value masked_select(LoweringContext& context) {
  const Term mask = context.term("Mask").with("expand", context.term("X").apply("shape"));
  return context.term("X")
      .with("expand", mask.apply("shape"))
      .flat()
      .gathered(0, mask.flat().apply("non_zero").flat());
}

Value index_sample(LoweringContext& context) {
  return context.term("X").with("gather_elements", context.in("Index"), {{"axis", 1}});
}

/// There is one count for all, or one for each index of the axis.
Value repeat_interleave(LoweringContext& context) {
  const Term x = context.term("X");
  const int64_t axis = sdk::normalize_axis(context.integer("dim", 0), x.rank());
  const Term counts = context.term(context.int_list("Repeats", {"RepeatsTensor"}));
  if (!context.optional("RepeatsTensor")) {
    return x.unsqueezed({axis + 1})
        .with("expand", counts.joined({x.list(Shape(x.rank() - axis - 1, 1))}))
        .reshaped({x.extents(0, axis), x.extent(axis) * counts, x.extents(axis + 1, x.rank())});
  }
  const Term each = counts.with("expand", x.extent(axis));
  const Term places = each.reduced("reduce_sum", Shape{0}).apply("iota");
  return x.gathered(axis,
                    search_sorted(context, each.apply("cum_sum", {{"axis", 0}}), places, true));
}

/// Each row comes from the tensor that its id names.
Value multiplex(LoweringContext& context) {
  const Term ids = context.term("Ids").as(HXR_I64).flat();
  const Term rows = ids * context.term("X").extent(0) + ids.positions(0);
  return rows_of(context, context.joined(context.list("X")), rows);
}

Value shard_index(LoweringContext& context) {
  const Term x = context.term("X");
  const Term shards = x.count(context.integer("nshards"));
  const Term size = ((x.count(context.integer("index_num")) + shards - 1) / shards).as(x.dtype());
  return (x / size)
      .with("equal", context.real("shard_id"))
      .select(x.with("mod", size), x.number(context.real("ignore_value", -1)));
}

Value gather_tree(LoweringContext& context) {
  return context.term("Ids").with("gather_elements",
                                  context.helper("ancestors", {{"Parents", context.in("Parents")}}),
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
