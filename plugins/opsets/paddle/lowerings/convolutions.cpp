// Convolutions and their transposes, with what Paddle-Lite fuses into them.
#include "lowerings/window.hpp"

namespace hexrun::paddle {
namespace {

Value filter_of(const LoweringContext& context, const Window& window) {
  const Value filter = float_weight(context, "Filter", 0, "Input");
  require(filter.rank() == window.input().rank(), "input 'Filter' must have rank ",
          window.input().rank(), ", but is ", filter.type());
  return filter;
}

Value bias_of(const LoweringContext& context) {
  return context.optional("Bias") ? context.reshaped(float_weight(context, "Bias", 0), Shape{-1})
                                  : Value();
}

Value fused_epilogue(const LoweringContext& context, const Window& window, Value result) {
  result = window.restored(result);
  if (const Value residual = context.optional("ResidualData")) {
    result = context.op("add", {result, residual});
  }
  std::string_view activation = context.flag("fuse_relu") ? "relu" : "";
  activation = context.flag("with_act") ? context.string("act_type") : activation;
  return requantized(context, fused_activation(context, result, activation));
}

Value convolution(LoweringContext& context) {
  const Window window(context, "Input");
  const Value filter = filter_of(context, window);
  supported_if(context.string("fuse_elementwise_op_type").empty() &&
                   context.string("scale_activation_type").empty(),
               "a fused elementwise or scale operator is not implemented");
  const Value x = context.cast(window.input(), filter.dtype());
  return fused_epilogue(
      context, window,
      context.op("conv", {x, filter, window.pads(filter.shape().subspan(2)), bias_of(context)},
                 window.attributes({{"groups", context.integer("groups", 1)}})));
}

Value transposed_convolution(LoweringContext& context) {
  const Window window(context, "Input");
  const Value x = window.input();
  const Value filter = filter_of(context, window);
  const Value pads = context.builder.node(
      {.op = "transposed_pads",
       .inputs = {window.pads(filter.shape().subspan(2)), context.extents(x, 2, x.rank()),
                  context.extents(filter, 2, x.rank()), context.int_list("output_size")},
       .attributes = window.attributes({{"output_padding", context.ints("output_padding")}}),
       .domain = "paddle"})[0];
  return fused_epilogue(context, window,
                        context.op("conv_transpose", {x, filter, pads, bias_of(context)},
                                   window.attributes({{"groups", context.integer("groups", 1)}})));
}

}  // namespace

Ops convolution_ops() {
  return {
      lowered("conv2d", convolution, "Output"),
      lowered("depthwise_conv2d", convolution, "Output"),
      lowered("conv3d", convolution, "Output"),
      lowered("conv2d_transpose", transposed_convolution, "Output"),
      lowered("depthwise_conv2d_transpose", transposed_convolution, "Output"),
      lowered("conv3d_transpose", transposed_convolution, "Output"),
  };
}

}  // namespace hexrun::paddle
