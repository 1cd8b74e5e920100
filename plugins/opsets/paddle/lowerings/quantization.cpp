// Paddle's fake-quantise and QDQ operators, and Paddle-Lite's integer weights.
//
// A quantised value stays a float that holds a whole number, so every operator that computes on
// floats takes it. It is made by a `quantize` and a `dequantize`, which lets the QDQ rewrites of
// `base` find the convolutions and matmuls that can run on integers.
#include <map>

#include "lowerings/context.hpp"

namespace hexrun::paddle {
namespace {

/// Returns `step` × `whole`, where `whole` holds whole numbers of magnitude at most `limit`. If
/// they fit int8, they pass through a QDQ pair.
Value through_bytes(const LoweringContext& context, Value whole, double limit, Value step = {}) {
  if (limit > INT8_MAX || whole.dtype() != HXR_F32) {
    return step ? context.op("mul", {whole, step}) : whole;
  }
  const Value one = context.builder.scalar(1, HXR_F32);
  const Value zero = context.builder.scalar(0, HXR_I8);
  return context.op("dequantize",
                    {context.op("quantize", {whole, one, zero}), step ? step : one, zero});
}

Value round_within(const LoweringContext& context, Value x, double limit, Value step = {}) {
  const Value whole =
      context.op("clamp", {context.op("round_away", {x})}, {{"min", -limit}, {"max", limit}});
  return through_bytes(context, whole, limit, step);
}

double levels_of(int64_t bits) {
  require(bits >= 2 && bits <= 16, "attribute 'bit_length' must be from 2 to 16, but is ", bits);
  return static_cast<double>((1 << (bits - 1)) - 1);
}

double levels_of(const LoweringContext& context) {
  return levels_of(context.integer("bit_length", 8));
}

/// `scale` is the largest value that is kept.
Value quantized(const LoweringContext& context, Value x, Value scale, bool dequantizes,
                int64_t usual_rounding) {
  const double levels = levels_of(context);
  const Value inverse = context.op(
      "div", {context.builder.scalar(levels, x.dtype()), context.with("max", scale, 1e-30)});
  const Value exact = context.op("mul", {x, inverse});
  const Value step = dequantizes ? context.with("div", scale, levels) : Value();
  if (context.integer("round_type", usual_rounding) == 1) {
    return round_within(context, exact, levels, step);
  }
  const Value whole =
      context.op("clamp", {context.op("round", {exact})}, {{"min", -levels - 1}, {"max", levels}});
  return through_bytes(context, whole, levels, step);
}

/// The scale is calibrated, or else measured on this tensor.
template <bool Dequantizes>
Value fake_quantize(LoweringContext& context) {
  const Value x = context.in("X");
  const Value scale = context.optional("InScale")
                          ? context.reshaped(context.in("InScale"), Shape())
                          : context.op("reduce_max", {context.op("abs", {x})},
                                       {{"axes", range_of_axes(0, x.rank())}});
  context.set("OutScale", {context.reshaped(scale, Shape{1})});
  return quantized(context, x, scale, Dequantizes, 1);
}

template <bool Dequantizes>
Value fake_quantize_channels(LoweringContext& context) {
  const Term x = context.term("X");
  Shape others = range_of_axes(0, x.rank());
  std::erase(others, sdk::normalize_axis(context.integer("quant_axis", 0), x.rank()));
  const Term scales = x.apply("abs").reduced("reduce_max", others);
  context.set("OutScale", {scales.flat()});
  return quantized(context, x, scales, Dequantizes, 1);
}

/// With two Scales, this follows a convolution or a matmul: the first holds the weights'
/// per-channel scales, and the second the input's one scale.
Value fake_dequantize_channels(LoweringContext& context) {
  const Values scales = context.list("Scales");
  const Shape bits = context.ints("quant_bits", {8});
  require((scales.size() == 1 || scales.size() == 2) && bits.size() >= scales.size(),
          "input 'Scales' must have one or two tensors, with 'quant_bits' for each, but has ",
          scales.size(), " with the bits ", bits);
  const Term x = context.term("X").as(scales[0].dtype());
  const int64_t axis =
      scales.size() == 1 ? context.integer("quant_axis", 0) : context.integer("x_num_col_dims", 1);
  Term step = context.term(scales[0]).flat() / levels_of(bits[0]);
  step =
      scales.size() == 1 ? step : step * (context.term(scales[1]).as_scalar() / levels_of(bits[1]));
  return x * context.aligned(step, sdk::normalize_axis(axis, x.rank()), x.rank());
}

/// Returns the scale: one for the tensor, or one for each index of `quant_axis`. Paddle's
/// quantisation is symmetric, so the zero point must be 0.
Term linear_scale(const LoweringContext& context) {
  const Value zero = context.optional("ZeroPoint");
  supported_if(!zero || !zero.is_constant() ||
                   std::ranges::none_of(zero.load().to_vector<bool>(), std::identity()),
               "a ZeroPoint other than 0 is not implemented");
  supported_if(context.real("qmax", levels_of(context)) == levels_of(context),
               "attribute 'qmax' is implemented only for the bit length's own ",
               Decimal{levels_of(context)}, ", but is ", Decimal{context.real("qmax", 0)});
  const int64_t axis = context.integer("quant_axis", 0);
  const int64_t rank = context.in("X").rank();
  return axis < 0 ? context.term("Scale").as_scalar()
                  : context.term(context.aligned(context.term("Scale").flat(),
                                                 sdk::normalize_axis(axis, rank), rank));
}

Value quantize_linear(LoweringContext& context) {
  context.pass_over({"Scale", "ZeroPoint"});  // By an observer.
  return context.flag("only_observer")
             ? context.in("X")
             : quantized(context, context.in("X"), linear_scale(context), false, 0);
}

Value dequantize_linear(LoweringContext& context) {
  const Term step = linear_scale(context) / levels_of(context);
  const Term x = context.term("X").as(step.dtype());
  return context.flag("only_observer") ? x : x * step;
}

/// A negative byte is the negative of the entry 128 above it.
Value dequantize_log(LoweringContext& context) {
  const Term codes = context.term("X").as(HXR_I64);
  const Term sizes = context.term("Dict").flat().gathered(0, codes.with("mod", 128));
  return codes.with("less", 0).select(-sizes, sizes);
}

Value fake_dequantize(LoweringContext& context) {
  const Value scale = context.reshaped(context.in("Scale"), Shape());
  return context.op("mul", {context.cast(context.in("X"), scale.dtype()),
                            context.with("div", scale, context.real("max_range"))});
}

/// Returns the alias of the kernel that Paddle-Lite chose, such as "int8_out" from
/// "conv2d/int8_out/4/2/1".
std::string_view kernel_alias(const LoweringContext& context) {
  const std::string_view kernel = context.string("__@kernel_type_attr@__");
  const std::string_view rest = kernel.substr(kernel.find('/') + 1);
  return rest.substr(0, rest.find('/'));
}

Value calib(LoweringContext& context) {
  const Value x = context.in("Input");
  const std::string_view alias = kernel_alias(context);
  if (alias == "fp32_to_int8") {
    return round_within(context, context.scaled(x, 1 / context.real("scale")), 127);
  }
  if (alias == "int8_to_fp32") {
    return context.scaled(context.cast(x, HXR_F32), context.real("scale"));
  }
  // Half precision is the target's own affair, so those values stay fp32.
  const std::map<std::string_view, hxr_dtype> targets{
      {"fp16", HXR_F32}, {"fp32", HXR_F32}, {"int32", HXR_I32}, {"int64", HXR_I64}};
  const std::string_view target = alias.substr(alias.rfind('_') + 1);
  supported_if(targets.contains(target) && !alias.starts_with("int8"), "the conversion '", alias,
               "' is not implemented");
  return context.cast(x, targets.at(target));
}

}  // namespace

Value float_weight(const LoweringContext& context, std::string_view slot, int64_t axis,
                   std::string_view input) {
  const Value weight = context.in(slot);
  std::vector<double> scales = context.reals(text(slot, "@scale"));
  if (context.flag("enable_int8") && !input.empty()) {
    scales = context.reals(text(slot, "0_scale"));
    require(!scales.empty(), "attribute 'enable_int8' is set, but attribute '", slot,
            "0_scale' is missing");
    std::ranges::for_each(scales,
                          [&](double& scale) { scale *= context.real(text(input, "0_scale")); });
  } else if (scales.empty() || is_float(weight.dtype())) {
    // Paddle's own quantiser may store as int8 what a later operator scales.
    return weight.dtype() == HXR_I8 && is_float(context.in(input.empty() ? slot : input).dtype())
               ? context.cast(weight, HXR_F32)
               : weight;
  }
  const Value factors = context.cast(context.builder.list(scales), HXR_F32);
  const Value spread = context.aligned(factors, axis, weight.rank());
  return is_float(weight.dtype())
             ? context.op("mul", {context.cast(weight, HXR_F32), spread})
             : context.op("dequantize",
                          {weight, spread, context.builder.scalar(0, weight.dtype())});
}

Value requantized(const LoweringContext& context, Value x) {
  if (!context.flag("enable_int8") || !kernel_alias(context).starts_with("int8")) {
    return x;
  }
  const double scale =
      context.real(context.output_places("Out").empty() ? "Output0_scale" : "Out0_scale");
  return round_within(context, context.scaled(x, 1 / scale), 127);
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
