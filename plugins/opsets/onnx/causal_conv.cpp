// CausalConvWithState: a depthwise convolution over time, which carries its last inputs from one
// call to the next.
#include "operands.hpp"

namespace hexrun::onnx {
namespace {

Values lower_causal_conv(Node node, Builder builder) {
  const Term x(builder, node.input(0));
  const Term weights(builder, node.input(1));
  const int64_t dilation = node.integer("dilation", 1);
  const bool is_plain = choice_of(node, "activation", {"none", "silu", "swish"}) == "none";
  require(x.rank() == 3 && weights.rank() == 3,
          "the input and the weights must have rank 3, but are ", x.type(), " and ",
          weights.type());
  const int64_t channels = is_known(x.shape()[1]) ? x.shape()[1] : weights.shape()[0];
  supported_if(is_known(channels), "an unknown number of channels is not implemented");
  const Term history = (weights.extent(2) - 1) * x.count(dilation);
  const Term whole = node.input(3) ? Term(builder, node.input(3)).joined({x}, 2)
                                   : x.padded(2, history, x.count(0));
  // With no new samples, one more cell gives the window a place, and its output is dropped.
  const Term pads = x.count(0).joined({x.count(1) - x.extent(2).with("min", 1)});
  const Term y =
      Term(builder, builder.op("conv", {whole, weights, pads, node.input(2)},
                               {{"strides", 1}, {"dilations", dilation}, {"groups", channels}}))
          .sliced(2, x.count(0), x.extent(2));
  return {is_plain ? y : y.apply("silu"), whole.sliced(2, x.extent(2), x.count(INT64_MAX))};
}

}  // namespace

Ops causal_conv_ops() {
  return {
      {.name = "CausalConvWithState",
       .since = 27,
       .inputs = {2, 4},
       .outputs = 2,
       .attributes = "activation dilation",
       .lower = lower_causal_conv},
  };
}

}  // namespace hexrun::onnx
