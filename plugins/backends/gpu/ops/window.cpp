#include "gpu/ops/window.hpp"

namespace hexrun::gpu {

void check_sliding_window(Node node) {
  check_f32(node);
  const int64_t spatial_axes = base::SlidingWindow(node).x().rank() - 2;
  supported_if(spatial_axes <= 2, "the shaders slide a window along one or two axes, not ",
               spatial_axes);
}

Window2d window_of(const Planner& planner, Node node, Dims kernel_shape) {
  const Dims pads = planner.tensor(base::SlidingWindow(node).pads()).elements<const int64_t>();
  const base::Window axes = base::window_of(node, kernel_shape, pads);
  return {.y = axes.size() == 2 ? axes.front() : base::WindowAxis(), .x = axes.back()};
}

Window to_shader_window(const base::WindowAxis& axis, int64_t input_size, bool counts_pads) {
  return {.taps = static_cast<int>(axis.size),
          .stride = static_cast<int>(axis.stride),
          .dilation = static_cast<int>(axis.dilation),
          .pad_begin = static_cast<int>(axis.before),
          .input_size = static_cast<int>(input_size),
          .counted_begin = static_cast<int>(counts_pads ? -axis.before : 0),
          .counted_end = static_cast<int>(input_size + (counts_pads ? axis.after : 0))};
}

View as_image(const View& tensor) {
  return tensor.shape.size() == 3 ? rearranged(tensor, {0, 1, kNew, 2}) : tensor;
}

View as_grouped_image(const View& tensor, int64_t groups) {
  const View split = with_split_axis(as_image(tensor), 1, groups);  // [batch, group, channel, y, x]
  return rearranged(split, {kNew, 1, 0, 3, 4, 2});
}

void dispatch_sliding_window(Planner& planner, ShaderArgs& args, int mode) {
  args.params.mode = mode;
  const int64_t iterations = args.params.window_y.taps * (args.params.window_x.taps + int64_t{2});
  planner.dispatch_per_vec4("sliding_window", args, iterations);
}

}  // namespace hexrun::gpu
