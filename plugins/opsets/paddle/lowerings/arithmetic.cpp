// Functions of two tensors, with Paddle's broadcasting, and conversions.
#include "common/paddle_conventions.hpp"
#include "lowerings/site.hpp"

namespace hexrun::paddle {
namespace {

/// Lines up the operand of lower rank with `axis` of the other. An axis of -1 is NumPy's rule.
Value line_up(const Site& site, Value operand, int64_t rank) {
  const int64_t axis = site.integer("axis", -1);
  if (axis == -1 || operand.rank() >= rank) {
    return operand;
  }
  require(axis >= 0 && axis < rank, "attribute 'axis' must be from -1 to ", rank - 1, ", but is ", axis);
  const Shape beyond = range_of_axes(rank - axis, operand.rank());  // Trailing 1s may hang over.
  return beyond.empty() ? site.aligned(operand, axis, rank)
                        : site.op("squeeze", {operand}, {{"axes", beyond}});
}

using Combine = std::function<Value(const Site&, Value, Value)>;

Op binary(const char* name, Combine combine) {
  return lowered(name, [combine = std::move(combine)](Site& site) {
    const Value x = site.in("X");
    const Value y = site.in("Y");
    const bool y_is_wider = std::pair(is_float(y.dtype()), size_of(y.dtype())) >
                            std::pair(is_float(x.dtype()), size_of(x.dtype()));
    const hxr_dtype common = y_is_wider ? y.dtype() : x.dtype();
    Value result = combine(site, line_up(site, site.cast(x, common), y.rank()),
                           line_up(site, site.cast(y, common), x.rank()));
    if (site.flag("fuse_scale")) {
      result = site.with("add", site.scaled(result, site.real("scale")), site.real("bias"));
      supported_if(site.string("activation_type").empty(),
                   "an activation after fuse_scale is not implemented");
    }
    return fused_activation(site, result, site.string("act_type"));
  });
}

Combine plain(const char* target) {
  return [=](const Site& site, Value x, Value y) { return site.op(target, {x, y}); };
}

Combine swapped(const char* target) {
  return [=](const Site& site, Value x, Value y) { return site.op(target, {y, x}); };
}

Combine logical(const char* target) {
  return [=](const Site& site, Value x, Value y) {
    return site.op(target, {site.cast(x, HXR_BOOL), site.cast(y, HXR_BOOL)});
  };
}

Value floor_divide(const Site& site, Value x, Value y) {
  if (is_float(x.dtype())) {
    return site.op("floor", {site.op("div", {x, y})});
  }
  return site.op("div", {site.op("sub", {x, site.op("mod", {x, y})}), y});
}

Value truncating_divide(const Site& site, Value x, Value y) { return truncated(site.term(x) / y); }

/// A NaN counts only if both are.
Combine skipping_nan(const char* target) {
  return [=](const Site& site, Value x, Value y) {
    const auto either = [&](Value one, Value other) {
      return site.term(one).with("equal", one).select(one, other);
    };
    return site.op(target, {either(x, y), either(y, x)});
  };
}

Value heaviside(const Site& site, Value x, Value y) {
  const Term zero = site.term(x).number(0);
  return zero.with("equal", x).select(y, zero.with("less", x).as(x.dtype()));
}

/// The reciprocal shows the sign of a zero.
Value copysign(const Site& site, Value x, Value y) {
  const Term size = site.term(x).apply("abs");
  const Term sign = as_real(site.term(y));
  return (sign + sign.number(1) / sign).with("less", 0).select(-size, size);
}

/// A logical shift is of the same bits without a sign.
Value shift_right(const Site& site, Value x, Value y) {
  const bool is_signed = x.dtype() >= HXR_I8 && x.dtype() <= HXR_I64;
  const hxr_dtype bits =
      is_signed && !site.flag("is_arithmetic", true) ? x.dtype() + (HXR_U8 - HXR_I8) : x.dtype();
  return site.term(x).as(bits).with("shift_right", site.cast(y, bits)).as(x.dtype());
}

Value not_equal(const Site& site, Value x, Value y) {
  return site.op("not", {site.op("equal", {x, y})});
}

/// Exporters put one that changes nothing before each output.
Value scale(Site& site) {
  const Value x = site.in("X");
  const Value factor = site.scalar_like(x, "ScaleTensor", "scale", 1);
  // Paddle adds even a bias of 0, which makes 0 of the -0 that such a factor would give.
  const bool flips_zeros = is_float(x.dtype()) && factor.scalar().value_or(0) <= 0;
  const auto shift = [&](Value y) {
    const double bias = site.real("bias", 0);
    return bias == 0 && !flips_zeros ? y : site.with("add", y, bias);
  };
  const auto multiply = [&](Value y) {
    return factor.scalar() == 1 ? y : site.op("mul", {y, factor});
  };
  const Value result =
      site.flag("bias_after_scale", true) ? shift(multiply(x)) : multiply(shift(x));
  const std::string_view activation = site.string("activation_type");
  supported_if(!site.flag("fuse_scaleact"), "fuse_scaleact is not implemented");
  if (activation == "relu6" || activation == "leaky_relu") {
    const double alpha = site.real("alpha");
    return activation == "relu6" ? site.op("clamp", {result}, {{"min", 0.0}, {"max", alpha}})
                                 : site.op("leaky_relu", {result}, {{"alpha", alpha}});
  }
  return fused_activation(site, result, activation);
}

Value cast(Site& site) {
  return site.cast(site.in("X"), from_paddle_dtype(site.integer("out_dtype")));
}

/// Paddle-Lite moves tensors between devices and into image layouts, which here is placement's job.
Value transfer(Site& site) {
  supported_if(site.string("__@kernel_type_attr@__").find("hwc") == std::string_view::npos,
               "a conversion to or from NHWC is not implemented");
  if (const Value array = site.optional("InputArray")) {
    site.set("OutArray", {array});
    return {};
  }
  return site.in("Input");
}

Value logical_xor(const Site& site, Value x, Value y) {
  return not_equal(site, site.cast(x, HXR_BOOL), site.cast(y, HXR_BOOL));
}

Combine or_logical(const char* target, const Combine& of_booleans) {
  return [=](const Site& site, Value x, Value y) {
    return x.dtype() == HXR_BOOL ? of_booleans(site, x, y) : site.op(target, {x, y});
  };
}

/// Integers give doubles.
Value atan2(Site& site) {
  const hxr_dtype dtype = is_float(site.in("X1").dtype()) ? site.in("X1").dtype() : HXR_F64;
  return site.term("X1").as(dtype).with("atan2", site.term("X2").as(dtype));
}

Value sum(Site& site) {
  const Value first = site.in("X");
  const Values terms = site.list("X");
  return std::accumulate(terms.begin() + 1, terms.end(), first, [&](Value total, Value term) {
    return site.op("add", {total, term});
  });
}

Value where(Site& site) { return site.term("Condition").select(site.in("X"), site.in("Y")); }

Value masked_fill(Site& site) {
  const Term x = site.term("X");
  const Term value = site.term("Value").as(x.dtype());
  return site.term("Mask").as(HXR_BOOL).select(value.type().size() == 1 ? value.as_scalar() : value,
                                               x);
}

/// Exact at both ends.
Value lerp(Site& site) {
  const Term x = site.term("X");
  const Term y = site.term("Y");
  const Term weight = site.term("Weight").as(x.dtype());
  return weight.with("less", 0.5).select(x + (y - x) * weight, y + (y - x) * (weight - 1));
}

Term all_of(const Term& x) { return x.reduced("reduce_min", range_of_axes(0, x.rank()), false); }

/// Older files have the tolerances as text.
Term is_close(const Site& site) {
  const Term x = site.term("Input").as(HXR_F64);
  const Term y = site.term("Other").as(HXR_F64);
  const auto tolerance = [&](std::string_view slot, std::string_view attribute) {
    return site.optional(slot) ? site.term(slot).as_scalar().as(HXR_F64)
                               : x.number(site.written_real(attribute));
  };
  const Term gap = (x - y).apply("abs");
  const Term limit = y.apply("abs") * tolerance("Rtol", "rtol") + tolerance("Atol", "atol");
  const Term close =
      gap.with("less_equal", limit).with("and", is_finite(gap)).with("or", x.with("equal", y));
  return site.flag("equal_nan")
             ? close.with("or", x.with("equal", x).with("or", y.with("equal", y)).apply("not"))
             : close;
}

/// Tensors of different shapes are not equal.
Value equal_all(Site& site) {
  const Term x = site.term("X");
  const Term y = site.term("Y");
  if (x.rank() != y.rank()) {
    return site.builder.scalar(0, HXR_BOOL);
  }
  const Term length = x.volume(0, x.rank()).with("min", y.volume(0, y.rank()));
  const auto start = [&](const Term& z) { return z.flat().sliced(0, z.count(0), length); };
  return all_of(x.apply("shape").with("equal", y.apply("shape")))
      .with("and", all_of(start(x).with("equal", start(y))));
}

Value increment(Site& site) { return site.term("X") + site.real("step", 1); }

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
      lowered("allclose", [](Site& site) { return all_of(is_close(site)); }),
      lowered("equal_all", equal_all),
      lowered("atan2", atan2),
      lowered("sum", sum),
      lowered("where", where),
      lowered("increment", increment),
      lowered("share_data", [](Site& site) { return site.in("X"); }),
      lowered("print", [](Site& site) { return site.in("In"); }),
      lowered("scale", scale),
      lowered("cast", cast),
      lowered("assign", [](Site& site) { return site.in("X"); }),
      lowered("io_copy", transfer),
      lowered("io_copy_once", transfer),
      lowered("layout", transfer),
      lowered("layout_once", transfer),
  };
}

}  // namespace hexrun::paddle
