// Functions of two tensors, with Paddle's broadcasting, and conversions.
#include "common/paddle_conventions.hpp"
#include "lowerings/context.hpp"

namespace hexrun::paddle {
namespace {

/// Lines up the operand of lower rank with `axis` of the other. An axis of -1 is NumPy's rule.
Value line_up(const LoweringContext& context, Value operand, int64_t rank) {
  const int64_t axis = context.integer("axis", -1);
  if (axis == -1 || operand.rank() >= rank) {
    return operand;
  }
  require(axis >= 0 && axis < rank, "attribute 'axis' must be from -1 to ", rank - 1, ", but is ",
          axis);
  const Shape beyond = range_of_axes(rank - axis, operand.rank());  // Trailing 1s may hang over.
  return beyond.empty() ? context.aligned(operand, axis, rank)
                        : context.op("squeeze", {operand}, {{"axes", beyond}});
}

using Combine = std::function<Value(const LoweringContext&, Value, Value)>;

Op binary(const char* name, Combine combine) {
  return lowered(name, [combine = std::move(combine)](LoweringContext& context) {
    const Value x = context.in("X");
    const Value y = context.in("Y");
    const bool y_is_wider = std::pair(is_float(y.dtype()), size_of(y.dtype())) >
                            std::pair(is_float(x.dtype()), size_of(x.dtype()));
    const hxr_dtype common = y_is_wider ? y.dtype() : x.dtype();
    Value result = combine(context, line_up(context, context.cast(x, common), y.rank()),
                           line_up(context, context.cast(y, common), x.rank()));
    if (context.flag("fuse_scale")) {
      result =
          context.with("add", context.scaled(result, context.real("scale")), context.real("bias"));
      supported_if(context.string("activation_type").empty(),
                   "an activation after fuse_scale is not implemented");
    }
    return fused_activation(context, result, context.string("act_type"));
  });
}

Combine plain(const char* target) {
  return [=](const LoweringContext& context, Value x, Value y) {
    return context.op(target, {x, y});
  };
}

Combine swapped(const char* target) {
  return [=](const LoweringContext& context, Value x, Value y) {
    return context.op(target, {y, x});
  };
}

Combine logical(const char* target) {
  return [=](const LoweringContext& context, Value x, Value y) {
    return context.op(target, {context.cast(x, HXR_BOOL), context.cast(y, HXR_BOOL)});
  };
}

Value floor_divide(const LoweringContext& context, Value x, Value y) {
  if (is_float(x.dtype())) {
    return context.op("floor", {context.op("div", {x, y})});
  }
  return context.op("div", {context.op("sub", {x, context.op("mod", {x, y})}), y});
}

Value truncating_divide(const LoweringContext& context, Value x, Value y) {
  return truncated(context.term(x) / y);
}

/// The result is NaN only if both operands are.
Combine skipping_nan(const char* target) {
  return [=](const LoweringContext& context, Value x, Value y) {
    const auto either = [&](Value one, Value other) {
      return context.term(one).with("equal", one).select(one, other);
    };
    return context.op(target, {either(x, y), either(y, x)});
  };
}

Value heaviside(const LoweringContext& context, Value x, Value y) {
  const Term zero = context.term(x).number(0);
  return zero.with("equal", x).select(y, zero.with("less", x).as(x.dtype()));
}

/// The sign of -0 is found through its reciprocal, which is -∞.
Value copysign(const LoweringContext& context, Value x, Value y) {
  const Term size = context.term(x).apply("abs");
  const Term sign = as_real(context.term(y));
  return (sign + sign.number(1) / sign).with("less", 0).select(-size, size);
}

/// A logical shift is of the same bits without a sign.
Value shift_right(const LoweringContext& context, Value x, Value y) {
  const bool is_signed = x.dtype() >= HXR_I8 && x.dtype() <= HXR_I64;
  const hxr_dtype bits =
      is_signed && !context.flag("is_arithmetic", true) ? x.dtype() + (HXR_U8 - HXR_I8) : x.dtype();
  return context.term(x).as(bits).with("shift_right", context.cast(y, bits)).as(x.dtype());
}

Value not_equal(const LoweringContext& context, Value x, Value y) {
  return context.op("not", {context.op("equal", {x, y})});
}

/// Exporters put an identity `scale` before each output, so that case adds no node.
Value scale(LoweringContext& context) {
  const Value x = context.in("X");
  const Value factor = context.scalar_like(x, "ScaleTensor", "scale", 1);
  // Paddle adds even a bias of 0, which makes 0 of the -0 that such a factor would give.
  const bool flips_zeros = is_float(x.dtype()) && factor.scalar().value_or(0) <= 0;
  const auto shift = [&](Value y) {
    const double bias = context.real("bias", 0);
    return bias == 0 && !flips_zeros ? y : context.with("add", y, bias);
  };
  const auto multiply = [&](Value y) {
    return factor.scalar() == 1 ? y : context.op("mul", {y, factor});
  };
  const Value result =
      context.flag("bias_after_scale", true) ? shift(multiply(x)) : multiply(shift(x));
  const std::string_view activation = context.string("activation_type");
  supported_if(!context.flag("fuse_scaleact"), "fuse_scaleact is not implemented");
  if (activation == "relu6" || activation == "leaky_relu") {
    const double alpha = context.real("alpha");
    return activation == "relu6" ? context.op("clamp", {result}, {{"min", 0.0}, {"max", alpha}})
                                 : context.op("leaky_relu", {result}, {{"alpha", alpha}});
  }
  return fused_activation(context, result, activation);
}

Value cast(LoweringContext& context) {
  return context.cast(context.in("X"), from_paddle_dtype(context.integer("out_dtype")));
}

/// Paddle-Lite moves tensors between devices and into image layouts, which here is placement's job.
Value transfer(LoweringContext& context) {
  supported_if(context.string("__@kernel_type_attr@__").find("hwc") == std::string_view::npos,
               "a conversion to or from NHWC is not implemented");
  if (const Value array = context.optional("InputArray")) {
    context.set("OutArray", {array});
    return {};
  }
  return context.in("Input");
}

Value logical_xor(const LoweringContext& context, Value x, Value y) {
  return not_equal(context, context.cast(x, HXR_BOOL), context.cast(y, HXR_BOOL));
}

Combine or_logical(const char* target, const Combine& of_booleans) {
  return [=](const LoweringContext& context, Value x, Value y) {
    return x.dtype() == HXR_BOOL ? of_booleans(context, x, y) : context.op(target, {x, y});
  };
}

/// Integers give doubles.
Value atan2(LoweringContext& context) {
  const hxr_dtype dtype = is_float(context.in("X1").dtype()) ? context.in("X1").dtype() : HXR_F64;
  return context.term("X1").as(dtype).with("atan2", context.term("X2").as(dtype));
}

Value sum(LoweringContext& context) {
  const Value first = context.in("X");
  const Values terms = context.list("X");
  return std::accumulate(terms.begin() + 1, terms.end(), first, [&](Value total, Value term) {
    return context.op("add", {total, term});
  });
}

Value where(LoweringContext& context) {
  return context.term("Condition").select(context.in("X"), context.in("Y"));
}

Value masked_fill(LoweringContext& context) {
  const Term x = context.term("X");
  const Term value = context.term("Value").as(x.dtype());
  return context.term("Mask").as(HXR_BOOL).select(
      value.type().size() == 1 ? value.as_scalar() : value, x);
}

/// The two forms make the result exact at both weight 0 and weight 1.
Value lerp(LoweringContext& context) {
  const Term x = context.term("X");
  const Term y = context.term("Y");
  const Term weight = context.term("Weight").as(x.dtype());
  return weight.with("less", 0.5).select(x + (y - x) * weight, y + (y - x) * (weight - 1));
}

Term all_of(const Term& x) { return x.reduced("reduce_min", range_of_axes(0, x.rank()), false); }

/// Older files have the tolerances as text.
Term is_close(const LoweringContext& context) {
  const Term x = context.term("Input").as(HXR_F64);
  const Term y = context.term("Other").as(HXR_F64);
  const auto tolerance = [&](std::string_view slot, std::string_view attribute) {
    return context.optional(slot) ? context.term(slot).as_scalar().as(HXR_F64)
                                  : x.number(context.written_real(attribute));
  };
  const Term gap = (x - y).apply("abs");
  const Term limit = y.apply("abs") * tolerance("Rtol", "rtol") + tolerance("Atol", "atol");
  const Term close =
      gap.with("less_equal", limit).with("and", is_finite(gap)).with("or", x.with("equal", y));
  return context.flag("equal_nan")
             ? close.with("or", x.with("equal", x).with("or", y.with("equal", y)).apply("not"))
             : close;
}

/// Tensors of different shapes are not equal.
Value equal_all(LoweringContext& context) {
  const Term x = context.term("X");
  const Term y = context.term("Y");
  if (x.rank() != y.rank()) {
    return context.builder.scalar(0, HXR_BOOL);
  }
  const Term length = x.volume(0, x.rank()).with("min", y.volume(0, y.rank()));
  const auto start = [&](const Term& z) { return z.flat().sliced(0, z.count(0), length); };
  return all_of(x.apply("shape").with("equal", y.apply("shape")))
      .with("and", all_of(start(x).with("equal", start(y))));
}

Value increment(LoweringContext& context) { return context.term("X") + context.real("step", 1); }

}  // namespace

Ops arithmetic_ops() {
  return {
      binary("elementwise_add", or_logical("add", plain("or"))),
      binary("elementwise_sub", plain("sub")),
      binary("elementwise_mul", or_logical("mul", plain("and"))),
      binary("elementwise_div", plain("div")),
      binary("elementwise_max", plain("max")),
      binary("elementwise_min", plain("min")),
      binary("elementwise_pow", plain("pow")),
      binary("elementwise_mod", plain("mod")),
      binary("elementwise_floordiv", floor_divide),
      binary("fusion_elementwise_add_activation", plain("add")),
      binary("fusion_elementwise_sub_activation", plain("sub")),
      binary("fusion_elementwise_mul_activation", plain("mul")),
      binary("fusion_elementwise_div_activation", plain("div")),
      binary("fusion_elementwise_max_activation", plain("max")),
      binary("fusion_elementwise_min_activation", plain("min")),
      binary("equal", plain("equal")),
      binary("not_equal", not_equal),
      binary("less_than", plain("less")),
      binary("less_equal", plain("less_equal")),
      binary("greater_than", swapped("less")),
      binary("greater_equal", swapped("less_equal")),
      binary("logical_and", logical("and")),
      binary("logical_or", logical("or")),
      binary("logical_xor", logical_xor),
      binary("bitwise_and", or_logical("bit_and", plain("and"))),
      binary("bitwise_or", or_logical("bit_or", plain("or"))),
      binary("bitwise_xor", or_logical("bit_xor", not_equal)),
      binary("elementwise_fmax", skipping_nan("max")),
      binary("elementwise_fmin", skipping_nan("min")),
      binary("elementwise_heaviside", heaviside),
      binary("trunc_divide", truncating_divide),
      binary("copysign", copysign),
      binary("bitwise_left_shift", plain("shift_left")),
      binary("bitwise_right_shift", shift_right),
      lowered("masked_fill", masked_fill),
      lowered("lerp", lerp),
      lowered("isclose", is_close),
      lowered("allclose", [](LoweringContext& context) { return all_of(is_close(context)); }),
      lowered("equal_all", equal_all),
      lowered("atan2", atan2),
      lowered("sum", sum),
      lowered("where", where),
      lowered("increment", increment),
      lowered("share_data", [](LoweringContext& context) { return context.in("X"); }),
      lowered("print", [](LoweringContext& context) { return context.in("In"); }),
      lowered("scale", scale),
      lowered("cast", cast),
      lowered("assign", [](LoweringContext& context) { return context.in("X"); }),
      lowered("io_copy", transfer),
      lowered("io_copy_once", transfer),
      lowered("layout", transfer),
      lowered("layout_once", transfer),
  };
}

}  // namespace hexrun::paddle
