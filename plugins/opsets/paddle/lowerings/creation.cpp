// Operators that make a tensor from attributes and shapes.
#include "lowerings/creation.hpp"

#include <charconv>

#include "common/paddle_conventions.hpp"

namespace hexrun::paddle {
namespace {

hxr_dtype dtype_of_result(const Site& site) { return from_paddle_dtype(site.integer("dtype", 5)); }

/// `str_value` is exact where the float `value` is not.
Value fill_value(const Site& site, hxr_dtype dtype) {
  site.pass_over({"value"});
  for (const std::string_view slot : {"ValueTensor", "value"}) {
    if (site.optional(slot)) {
      return site.term(slot).as_scalar().as(dtype);
    }
  }
  const std::string_view digits = site.string("str_value");
  int64_t whole = 0;
  if (!digits.empty() && std::from_chars(digits.begin(), digits.end(), whole).ptr == digits.end() &&
      !is_float(dtype)) {
    return site.cast(site.builder.constant({HXR_I64, {}, &whole}), dtype);
  }
  return site.builder.scalar(
      digits.empty() ? site.real("value", 0) : site.written_real("str_value"), dtype);
}

Value fill_constant(Site& site) {
  return site.op("expand", {fill_value(site, dtype_of_result(site)),
                            site.int_list("shape", {"ShapeTensor", "ShapeTensorList"})});
}

Value fill_batch_size_like(Site& site) {
  const Shape shape = site.ints("shape");
  const Value x = site.in("Input");
  const int64_t from = sdk::normalize_axis(site.integer("input_dim_idx", 0), x.rank());
  const auto to =
      shape.begin() + sdk::normalize_axis(site.integer("output_dim_idx", 0), std::ssize(shape));
  Value batch = site.extents(x, from, from + 1);
  if (from == 0) {
    batch = site.builder.node(
        {.op = "batch_size", .inputs = {site.in("Input@lod"), batch}, .domain = "paddle"})[0];
  }
  const Value target = site.joined(
      {site.builder.ints({shape.begin(), to}), batch, site.builder.ints({to + 1, shape.end()})});
  return site.op("expand", {fill_value(site, dtype_of_result(site)), target});
}

Value shape(Site& site) {
  return site.cast(site.op("shape", {site.in("Input")}), site.flag("int64") ? HXR_I64 : HXR_I32);
}

Value range(Site& site) {
  const hxr_dtype dtype =
      site.integer("dtype", -1) >= 0 ? dtype_of_result(site) : site.in("Start").dtype();
  const auto bound = [&](std::string_view slot, hxr_dtype as) {
    return site.cast(site.reshaped(site.in(slot), Shape{1}), as);
  };
  const hxr_dtype real = dtype == HXR_F32 ? HXR_F32 : HXR_F64;
  const Value distance = site.op("sub", {bound("End", real), bound("Start", real)});
  const Term ratio = site.term(distance) / bound("Step", real);
  const Value steps = site.flag("inclusive") ? ratio.apply("floor") + 1 : ratio.apply("ceil");
  const Value counts = site.op("iota", {site.with("max", site.cast(steps, HXR_I64), 0)});
  return site.op("add", {site.op("mul", {site.cast(counts, dtype), bound("Step", dtype)}),
                         bound("Start", dtype)});
}

Value fill_like(Site& site) {
  const Value x = site.in("X");
  const hxr_dtype dtype = site.integer("dtype", -1) >= 0 ? dtype_of_result(site) : x.dtype();
  return site.op("expand", {fill_value(site, dtype), site.op("shape", {x})});
}

/// In doubles.
Term evenly_spaced(const Site& site) {
  const auto bound = [&](std::string_view slot) {
    return site.term(slot).as_scalar().as(dtype_of_result(site)).as(HXR_F64);
  };
  const Term count = site.term("Num").as_count();
  const Term places = count.apply("iota").as(HXR_F64);
  return (bound("Stop") - bound("Start")) * places / (count - 1).with("max", 1).as(HXR_F64) +
         bound("Start");
}

Value linspace(Site& site) { return evenly_spaced(site).as(dtype_of_result(site)); }

Value logspace(Site& site) {
  const Term base = site.term("Base").as_scalar().as(HXR_F64);
  return base.with("pow", evenly_spaced(site)).as(dtype_of_result(site));
}

Value size(Site& site) { return site.term("Input").volume(0, site.in("Input").rank()).as_scalar(); }

/// A negative maxlen takes the longest.
Value sequence_mask(Site& site) {
  const Term lengths = site.term("X").as(HXR_I64);
  const Term given = site.term(site.scalar_like(lengths, "MaxLenTensor", "maxlen", -1)).as_count();
  const Term longest = lengths.flat().reduced("reduce_max", Shape{0}).with("max", 0);
  const Term count = given.scalar() >= 0 ? given : given.with("less", 0).select(longest, given);
  return count.apply("iota")
      .with("less", lengths.unsqueezed({lengths.rank()}))
      .as(from_paddle_dtype(site.integer("out_dtype", 3)));
}

Value is_empty(Site& site) {
  return site.term("X").volume(0, site.in("X").rank()).with("equal", 0).as_scalar();
}

}  // namespace

Value literal(const Site& site, hxr_dtype dtype) {
  std::string_view name = "values";
  for (const std::string_view typed :
       {"bool_values", "int32_values", "int64_values", "fp32_values", "fp64_values"}) {
    name = site.reals(typed).empty() ? name : typed;
  }
  const bool whole = !site.node().has(name, HXR_ATTRIBUTE_FLOATS);
  const Value list = site.cast(
      whole ? site.builder.ints(site.ints(name)) : site.builder.list(site.reals(name)), dtype);
  return site.node().has("shape") ? site.reshaped(list, site.builder.ints(site.ints("shape")))
                                  : list;
}

Ops creation_ops() {
  return {
      lowered("fill_constant", fill_constant),
      lowered("fill_constant_batch_size_like", fill_batch_size_like),
      lowered("assign_value", [](Site& site) { return literal(site, dtype_of_result(site)); }),
      lowered("create_array", [](Site& site) { return site.builder.ints({}); }),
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
