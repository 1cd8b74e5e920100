// Paddle's fake-quantise and QDQ operators, and Paddle-Lite's integer weights.
//
// A quantised value stays a float that holds a whole number, so every operator that computes on
// floats takes it. It is made by a `quantize` and a `dequantize`, which lets the QDQ rewrites of
// `base` find the convolutions and matmuls that can run on integers.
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

double levels_of(int64_t bits) {
  require(bits >= 2 && bits <= 16, "attribute 'bit_length' must be from 2 to 16, but is ", bits);
  return static_cast<double>((1 << (bits - 1)) - 1);
}

double levels_of(const Site& site) { return levels_of(site.integer("bit_length", 8)); }

/// `scale` is the largest value that is kept.
Value quantized(const Site& site, Value x, Value scale, bool dequantizes, int64_t usual_rounding) {
  const double levels = levels_of(site);
  const Value inverse =
      site.op("div", {site.builder.scalar(levels, x.dtype()), site.with("max", scale, 1e-30)});
  const Value exact = site.op("mul", {x, inverse});
  const Value step = dequantizes ? site.with("div", scale, levels) : Value();
  if (site.integer("round_type", usual_rounding) == 1) {
    return round_within(site, exact, levels, step);
  }
  const Value whole =
      site.op("clamp", {site.op("round", {exact})}, {{"min", -levels - 1}, {"max", levels}});
  return through_bytes(site, whole, levels, step);
}

/// The scale is calibrated, or else measured on this tensor.
template <bool Dequantizes>
Value fake_quantize(Site& site) {
  const Value x = site.in("X");
  const Value scale = site.optional("InScale") ? site.reshaped(site.in("InScale"), Shape())
                                               : site.op("reduce_max", {site.op("abs", {x})},
                                                         {{"axes", range_of_axes(0, x.rank())}});
  site.set("OutScale", {site.reshaped(scale, Shape{1})});
  return quantized(site, x, scale, Dequantizes, 1);
}

template <bool Dequantizes>
Value fake_quantize_channels(Site& site) {
  const Term x = site.term("X");
  Shape others = range_of_axes(0, x.rank());
  std::erase(others, sdk::normalize_axis(site.integer("quant_axis", 0), x.rank()));
  const Term scales = x.apply("abs").reduced("reduce_max", others);
  site.set("OutScale", {scales.flat()});
  return quantized(site, x, scales, Dequantizes, 1);
}

/// With two scales, it follows a product: the weight's lie along its channels, and the input has
/// one.
Value fake_dequantize_channels(Site& site) {
  const Values scales = site.list("Scales");
  const Shape bits = site.ints("quant_bits", {8});
  require((scales.size() == 1 || scales.size() == 2) && bits.size() >= scales.size(),
          "input 'Scales' must have one or two tensors, with 'quant_bits' for each, but has ", scales.size(), " with the bits ", bits);
  const Term x = site.term("X").as(scales[0].dtype());
  const int64_t axis =
      scales.size() == 1 ? site.integer("quant_axis", 0) : site.integer("x_num_col_dims", 1);
  Term step = site.term(scales[0]).flat() / levels_of(bits[0]);
  step = scales.size() == 1 ? step : step * (site.term(scales[1]).as_scalar() / levels_of(bits[1]));
  return x * site.aligned(step, sdk::normalize_axis(axis, x.rank()), x.rank());
}

/// One for the tensor, or one for each index of the quant_axis. Paddle has no use for a zero point.
Term linear_scale(const Site& site) {
  const Value zero = site.optional("ZeroPoint");
  supported_if(!zero || !zero.is_constant() ||
                   std::ranges::none_of(zero.load().to_vector<bool>(), std::identity()),
               "a ZeroPoint other than 0 is not implemented");
  supported_if(site.real("qmax", levels_of(site)) == levels_of(site),
               "attribute 'qmax' is implemented only for the bit length's own ", Decimal{levels_of(site)}, ", but is ", Decimal{site.real("qmax", 0)});
  const int64_t axis = site.integer("quant_axis", 0);
  const int64_t rank = site.in("X").rank();
  return axis < 0 ? site.term("Scale").as_scalar()
                  : site.term(site.aligned(site.term("Scale").flat(),
                                           sdk::normalize_axis(axis, rank), rank));
}

Value quantize_linear(Site& site) {
  site.pass_over({"Scale", "ZeroPoint"});  // By an observer.
  return site.flag("only_observer") ? site.in("X")
                                    : quantized(site, site.in("X"), linear_scale(site), false, 0);
}

Value dequantize_linear(Site& site) {
  const Term step = linear_scale(site) / levels_of(site);
  const Term x = site.term("X").as(step.dtype());
  return site.flag("only_observer") ? x : x * step;
}

/// A negative byte is the negative of the entry 128 above it.
Value dequantize_log(Site& site) {
  const Term codes = site.term("X").as(HXR_I64);
  const Term sizes = site.term("Dict").flat().gathered(0, codes.with("mod", 128));
  return codes.with("less", 0).select(-sizes, sizes);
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
    require(!scales.empty(), "attribute 'enable_int8' is set, but attribute '", slot, "0_scale' is missing");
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
      lowered("fake_channel_wise_quantize_abs_max", fake_quantize_channels<false>),
      lowered("fake_channel_wise_quantize_dequantize_abs_max", fake_quantize_channels<true>),
      lowered("fake_channel_wise_dequantize_max_abs", fake_dequantize_channels),
      lowered("quantize_linear", quantize_linear, "Y"),
      lowered("dequantize_linear", dequantize_linear, "Y"),
      lowered("dequantize_log", dequantize_log),
      lowered("calib", calib),
      lowered("calib_once", calib),
  };
}

}  // namespace hexrun::paddle
