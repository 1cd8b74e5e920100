// Quantisation's markers, and Paddle-Lite's integer weights. Quantised values stay floats that are
// whole numbers, so every operator that computes on floats takes them. They are made by way of
// bytes, which is how the rewrites of `base` know that a product can be done on integers.
#include <map>

#include "lowerings/site.hpp"

namespace hexrun::paddle {
namespace {

/// `whole` holds whole numbers of at most `limit`, and the result is `step` times them.
Value through_bytes(const Site& site, Value whole, double limit, Value step = {}) {
  if (limit > INT8_MAX || whole.dtype() != HXR_F32) {
    return step ? site.op("mul", {whole, step}) : whole;
  }
  const Value one = site.builder.scalar(1, HXR_F32);
  const Value zero = site.builder.scalar(0, HXR_I8);
  return site.op("dequantize", {site.op("quantize", {whole, one, zero}), step ? step : one, zero});
}

Value round_within(const Site& site, Value x, double limit, Value step = {}) {
  const Value whole =
      site.op("clamp", {site.op("round_away", {x})}, {{"min", -limit}, {"max", limit}});
  return through_bytes(site, whole, limit, step);
}

double levels_of(const Site& site) {
  const int64_t bits = site.integer("bit_length", 8);
  require(bits >= 2 && bits <= 16, "its bit_length ", bits, " is out of range");
  return static_cast<double>((1 << (bits - 1)) - 1);
}

/// The scale is the largest value that is kept: calibrated, or else measured on this tensor.
template <bool Dequantizes>
Value fake_quantize(Site& site) {
  const Value x = site.in("X");
  const Value scale = site.optional("InScale") ? site.reshaped(site.in("InScale"), Shape())
                                               : site.op("reduce_max", {site.op("abs", {x})},
                                                         {{"axes", range_of_axes(0, x.rank())}});
  site.set("OutScale", {site.reshaped(scale, Shape{1})});
  const double levels = levels_of(site);
  const Value inverse =
      site.op("div", {site.builder.scalar(levels, x.dtype()), site.with("max", scale, 1e-30)});
  const Value exact = site.op("mul", {x, inverse});
  const Value step = Dequantizes ? site.with("div", scale, levels) : Value();
  if (site.integer("round_type", 1) == 1) {
    return round_within(site, exact, levels, step);
  }
  const Value whole =
      site.op("clamp", {site.op("round", {exact})}, {{"min", -levels - 1}, {"max", levels}});
  return through_bytes(site, whole, levels, step);
}

Value fake_dequantize(Site& site) {
  const Value scale = site.reshaped(site.in("Scale"), Shape());
  return site.op("mul", {site.cast(site.in("X"), scale.dtype()),
                         site.with("div", scale, site.real("max_range"))});
}

/// Such as "int8_out", from "conv2d/int8_out/4/2/1".
std::string_view kernel_alias(const Site& site) {
  const std::string_view kernel = site.string("__@kernel_type_attr@__");
  const std::string_view rest = kernel.substr(kernel.find('/') + 1);
  return rest.substr(0, rest.find('/'));
}

Value calib(Site& site) {
  const Value x = site.in("Input");
  const std::string_view alias = kernel_alias(site);
  if (alias == "fp32_to_int8") {
    return round_within(site, site.scaled(x, 1 / site.real("scale")), 127);
  }
  if (alias == "int8_to_fp32") {
    return site.scaled(site.cast(x, HXR_F32), site.real("scale"));
  }
  // Half precision is the target's own affair, so those values stay fp32.
  const std::map<std::string_view, hxr_dtype> targets{
      {"fp16", HXR_F32}, {"fp32", HXR_F32}, {"int32", HXR_I32}, {"int64", HXR_I64}};
  const std::string_view target = alias.substr(alias.rfind('_') + 1);
  supported_if(targets.contains(target) && !alias.starts_with("int8"), "the conversion '", alias,
               "' is not implemented");
  return site.cast(x, targets.at(target));
}

}  // namespace

Value float_weight(const Site& site, std::string_view slot, int64_t axis, std::string_view input) {
  const Value weight = site.in(slot);
  std::vector<double> scales = site.reals(text(slot, "@scale"));
  if (site.flag("enable_int8") && !input.empty()) {
    scales = site.reals(text(slot, "0_scale"));
    require(!scales.empty(), "it is quantised, but has no ", slot, "0_scale");
    std::ranges::for_each(scales,
                          [&](double& scale) { scale *= site.real(text(input, "0_scale")); });
  } else if (scales.empty() || is_float(weight.dtype())) {
    // Paddle's own quantiser may store as int8 what a later operator scales.
    return weight.dtype() == HXR_I8 && is_float(site.in(input.empty() ? slot : input).dtype())
               ? site.cast(weight, HXR_F32)
               : weight;
  }
  const Value factors = site.cast(site.builder.list(scales), HXR_F32);
  const Value spread = site.aligned(factors, axis, weight.rank());
  return is_float(weight.dtype())
             ? site.op("mul", {site.cast(weight, HXR_F32), spread})
             : site.op("dequantize", {weight, spread, site.builder.scalar(0, weight.dtype())});
}

Value requantized(const Site& site, Value x) {
  if (!site.flag("enable_int8") || !kernel_alias(site).starts_with("int8")) {
    return x;
  }
  const double scale =
      site.real(site.output_places("Out").empty() ? "Output0_scale" : "Out0_scale");
  return round_within(site, site.scaled(x, 1 / scale), 127);
}

Ops quantization_ops() {
  return {
      lowered("fake_quantize_abs_max", fake_quantize<false>),
      lowered("fake_quantize_range_abs_max", fake_quantize<false>),
      lowered("fake_quantize_moving_average_abs_max", fake_quantize<false>),
      lowered("fake_quantize_dequantize_abs_max", fake_quantize<true>),
      lowered("fake_quantize_dequantize_moving_average_abs_max", fake_quantize<true>),
      lowered("fake_dequantize_max_abs", fake_dequantize),
      lowered("calib", calib),
      lowered("calib_once", calib),
  };
}

}  // namespace hexrun::paddle
