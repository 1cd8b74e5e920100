// Convolutions and their transposes, with what Paddle-Lite fuses into them.
#include "lowerings/window.hpp"

namespace hexrun::paddle {
namespace {

Value filter_of(const Site& site, const Window& window) {
  const Value filter = float_weight(site, "Filter", 0, "Input");
  require(filter.rank() == window.input().rank(), "input 'Filter' must have rank ",
          window.input().rank(), ", but is ", filter.type());
  return filter;
}

Value bias_of(const Site& site) {
  return site.optional("Bias") ? site.reshaped(float_weight(site, "Bias", 0), Shape{-1}) : Value();
}

Value fused_epilogue(const Site& site, const Window& window, Value result) {
  result = window.restored(result);
  if (const Value residual = site.optional("ResidualData")) {
    result = site.op("add", {result, residual});
  }
  std::string_view activation = site.flag("fuse_relu") ? "relu" : "";
  activation = site.flag("with_act") ? site.string("act_type") : activation;
  return requantized(site, fused_activation(site, result, activation));
}

Value convolution(Site& site) {
  const Window window(site, "Input");
  const Value filter = filter_of(site, window);
  supported_if(site.string("fuse_elementwise_op_type").empty() &&
                   site.string("scale_activation_type").empty(),
               "a fused elementwise or scale operator is not implemented");
  const Value x = site.cast(window.input(), filter.dtype());
  return fused_epilogue(site, window,
                site.op("conv", {x, filter, window.pads(filter.shape().subspan(2)), bias_of(site)},
                        window.attributes({{"groups", site.integer("groups", 1)}})));
}

Value transposed_convolution(Site& site) {
  const Window window(site, "Input");
  const Value x = window.input();
  const Value filter = filter_of(site, window);
  const Value pads = site.builder.node(
      {.op = "transposed_pads",
       .inputs = {window.pads(filter.shape().subspan(2)), site.extents(x, 2, x.rank()),
                  site.extents(filter, 2, x.rank()), site.int_list("output_size")},
       .attributes = window.attributes({{"output_padding", site.ints("output_padding")}}),
       .domain = "paddle"})[0];
  return fused_epilogue(site, window,
                site.op("conv_transpose", {x, filter, pads, bias_of(site)},
                        window.attributes({{"groups", site.integer("groups", 1)}})));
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
