// Operators that make a tensor from attributes and shapes.
#include "lowerings/creation.hpp"

#include <charconv>

#include "common/paddle_conventions.hpp"

namespace hexrun::paddle {
namespace {

hxr_dtype dtype_of_result(const LoweringContext& context) {
  return from_paddle_dtype(context.integer("dtype", 5));
}

/// `str_value` is exact where the float `value` is not.
Value fill_value(const LoweringContext& context, hxr_dtype dtype) {
  context.pass_over({"value"});
  for (const std::string_view slot : {"ValueTensor", "value"}) {
    if (context.optional(slot)) {
      return context.term(slot).as_scalar().as(dtype);
    }
  }
  const std::string_view digits = context.string("str_value");
  int64_t whole = 0;
  if (!digits.empty() && std::from_chars(digits.begin(), digits.end(), whole).ptr == digits.end() &&
      !is_float(dtype)) {
    return context.cast(context.builder.constant({HXR_I64, {}, &whole}), dtype);
  }
  return context.builder.scalar(
      digits.empty() ? context.real("value", 0) : context.written_real("str_value"), dtype);
}

Value fill_constant(LoweringContext& context) {
  return context.op("expand", {fill_value(context, dtype_of_result(context)),
                               context.int_list("shape", {"ShapeTensor", "ShapeTensorList"})});
}

Value fill_batch_size_like(LoweringContext& context) {
  const Shape shape = context.ints("shape");
  const Value x = context.in("Input");
  const int64_t from = sdk::normalize_axis(context.integer("input_dim_idx", 0), x.rank());
  const auto to =
      shape.begin() + sdk::normalize_axis(context.integer("output_dim_idx", 0), std::ssize(shape));
  Value batch = context.extents(x, from, from + 1);
  if (from == 0) {
    batch = context.builder.node(
        {.op = "batch_size", .inputs = {context.in("Input@lod"), batch}, .domain = "paddle"})[0];
  }
  const Value target = context.joined({context.builder.ints({shape.begin(), to}), batch,
                                       context.builder.ints({to + 1, shape.end()})});
  return context.op("expand", {fill_value(context, dtype_of_result(context)), target});
}

Value shape(LoweringContext& context) {
  return context.cast(context.op("shape", {context.in("Input")}),
                      context.flag("int64") ? HXR_I64 : HXR_I32);
}

Value range(LoweringContext& context) {
  const hxr_dtype dtype =
      context.integer("dtype", -1) >= 0 ? dtype_of_result(context) : context.in("Start").dtype();
  const auto bound = [&](std::string_view slot, hxr_dtype as) {
    return context.cast(context.reshaped(context.in(slot), Shape{1}), as);
  };
  const hxr_dtype real = dtype == HXR_F32 ? HXR_F32 : HXR_F64;
  const Value distance = context.op("sub", {bound("End", real), bound("Start", real)});
  const Term ratio = context.term(distance) / bound("Step", real);
  const Value steps = context.flag("inclusive") ? ratio.apply("floor") + 1 : ratio.apply("ceil");
  const Value counts = context.op("iota", {context.with("max", context.cast(steps, HXR_I64), 0)});
  return context.op("add", {context.op("mul", {context.cast(counts, dtype), bound("Step", dtype)}),
                            bound("Start", dtype)});
}

Value fill_like(LoweringContext& context) {
  const Value x = context.in("X");
  const hxr_dtype dtype = context.integer("dtype", -1) >= 0 ? dtype_of_result(context) : x.dtype();
  return context.op("expand", {fill_value(context, dtype), context.op("shape", {x})});
}

/// Returns the evenly spaced numbers in f64.
Term evenly_spaced(const LoweringContext& context) {
  const auto bound = [&](std::string_view slot) {
    return context.term(slot).as_scalar().as(dtype_of_result(context)).as(HXR_F64);
  };
  const Term count = context.term("Num").as_count();
  const Term places = count.apply("iota").as(HXR_F64);
  return (bound("Stop") - bound("Start")) * places / (count - 1).with("max", 1).as(HXR_F64) +
         bound("Start");
}

Value linspace(LoweringContext& context) {
  return evenly_spaced(context).as(dtype_of_result(context));
}

Value logspace(LoweringContext& context) {
  const Term base = context.term("Base").as_scalar().as(HXR_F64);
  return base.with("pow", evenly_spaced(context)).as(dtype_of_result(context));
}

Value size(LoweringContext& context) {
  return context.term("Input").volume(0, context.in("Input").rank()).as_scalar();
}

/// A negative `maxlen` stands for the longest of the lengths.
Value sequence_mask(LoweringContext& context) {
  const Term lengths = context.term("X").as(HXR_I64);
  const Term given =
      context.term(context.scalar_like(lengths, "MaxLenTensor", "maxlen", -1)).as_count();
  const Term longest = lengths.flat().reduced("reduce_max", Shape{0}).with("max", 0);
  const Term count = given.scalar() >= 0 ? given : given.with("less", 0).select(longest, given);
  return count.apply("iota")
      .with("less", lengths.unsqueezed({lengths.rank()}))
      .as(from_paddle_dtype(context.integer("out_dtype", 3)));
}

Value is_empty(LoweringContext& context) {
  return context.term("X").volume(0, context.in("X").rank()).with("equal", 0).as_scalar();
}

}  // namespace

Value literal(const LoweringContext& context, hxr_dtype dtype) {
  std::string_view name = "values";
  for (const std::string_view typed :
       {"bool_values", "int32_values", "int64_values", "fp32_values", "fp64_values"}) {
    name = context.reals(typed).empty() ? name : typed;
  }
  const bool whole = !context.node().has(name, HXR_ATTRIBUTE_FLOATS);
  const Value list = context.cast(
      whole ? context.builder.ints(context.ints(name)) : context.builder.list(context.reals(name)),
      dtype);
  return context.node().has("shape")
             ? context.reshaped(list, context.builder.ints(context.ints("shape")))
             : list;
}

Ops creation_ops() {
  return {
      lowered("fill_constant", fill_constant),
      lowered("fill_constant_batch_size_like", fill_batch_size_like),
      lowered("assign_value",
              [](LoweringContext& context) { return literal(context, dtype_of_result(context)); }),
      lowered("create_array", [](LoweringContext& context) { return context.builder.ints({}); }),
      lowered("shape", shape),
      lowered("range", range),
      lowered("empty", fill_constant),
      lowered("fill_any_like", fill_like),
      lowered("fill_zeros_like", fill_like),
      lowered("linspace", linspace),
      lowered("logspace", logspace),
      lowered("size", size),
      lowered("sequence_mask", sequence_mask, "Y"),
      lowered("is_empty", is_empty),
  };
}

}  // namespace hexrun::paddle
