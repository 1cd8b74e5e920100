// Convolution along one or two axes, with any groups. shaders/gemm.comp describes the implicit GEMM
// (im2col), and shaders/sliding_window.comp the depthwise case.
#include "gpu/ops/conv.hpp"

#include "gpu/ops/gemm.hpp"

namespace hexrun::gpu {
namespace {

/// Returns the weights with the axes [1, group, input channel, y, x, output channel].
View as_grouped_weights(const base::Conv& conv, const View& weights) {
  const View split = with_split_axis(as_image(weights), 0, conv.groups());
  const int64_t inputs = conv.is_transposed() ? 1 : 2;
  const int64_t outputs = conv.is_transposed() ? 2 : 1;
  return rearranged(split, {kNew, 0, inputs, 3, 4, outputs});
}

void plan_conv(Planner& planner, const FusedOp& fused) {
  const Window2d window = conv_window(planner, base::Conv(fused.head));
  ShaderArgs args = conv_args(planner, fused);
  args.params.window_y = to_shader_window(window.y, args.input(SLOT_A)->shape[kY]);
  args.params.window_x = to_shader_window(window.x, args.input(SLOT_A)->shape[kX]);
  dispatch_conv(planner, args);
}

}  // namespace

Window2d conv_window(const Planner& planner, const base::Conv& conv) {
  return window_of(planner, conv, planner.shape(conv.weights()).subspan(2));
}

ShaderArgs conv_args(Planner& planner, const FusedOp& fused) {
  const base::Conv conv(fused.head);
  ShaderArgs args = result_args(planner, fused, sdk::channels_last(fused.result.rank()));
  if (conv.bias()) {
    Axes along_channels(fused.result.rank(), kNew);
    along_channels[1] = 0;
    const View bias = rearranged(planner.view(conv.bias()), along_channels);
    args.prepend_post_op({OP_ADD}, bias.broadcast_to(args.result().shape));
  }
  const int64_t groups = conv.groups();
  args.transform_result([&](const View& view) { return as_grouped_image(view, groups); });
  args.input(SLOT_A) = as_grouped_image(planner.view(conv.x()), groups);
  args.input(SLOT_B) = as_grouped_weights(conv, planner.view(conv.weights()));
  return args;
}

void dispatch_conv(Planner& planner, ShaderArgs args) {
  const Axes& weights = args.input(SLOT_B)->shape;
  const bool is_depthwise = weights[kGroup] != 1 && weights[kBatch] == 1;
  if (!is_depthwise || weights[kY] * weights[kX] > kMaxWindowTaps) {
    dispatch_gemm(planner, args);
    return;
  }
  // Each group reads one channel, so a vec4 runs across the groups: the two axes swap.
  args.transform_all([](const View& view) {
    return rearranged(view, {kOuter, kChannel, kBatch, kY, kX, kGroup});
  });
  dispatch_sliding_window(planner, args, MODE_DEPTHWISE);
}

std::vector<std::string_view> conv_shaders() {
  std::vector<std::string_view> shaders = gemm_shaders();
  shaders.emplace_back("sliding_window");
  return shaders;
}

Order conv_weights_order(Node node) {
  const base::Conv conv(node);
  Order order = sdk::row_major(conv.weights().rank());
  if (!conv.is_transposed()) {
    std::swap(order[0], order[1]);
  }
  std::rotate(order.begin(), order.begin() + 2, order.end());
  return order;
}

Operators conv_operators() {
  return {{.kind = OpKind::kConv,
           .check = check_sliding_window,
           .plan = plan_conv,
           .shaders = conv_shaders(),
           .weights_order = conv_weights_order}};
}

}  // namespace hexrun::gpu
