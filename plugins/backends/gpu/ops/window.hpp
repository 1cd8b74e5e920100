// What convolutions and poolings share: their geometry along one or two spatial axes, and the
// dispatch of shaders/sliding_window.comp.
#pragma once

#include "gpu/ops/operators.hpp"

namespace hexrun::gpu {

/// One thread of sliding_window.comp visits every tap, and must not run for long.
inline constexpr int64_t kMaxWindowTaps = 1 << 14;

/// Declines all but f32 inputs with one or two spatial axes.
void check_sliding_window(Node node);

/// A window over one axis is a window over an image of one row.
struct Window2d {
  base::WindowAxis y;
  base::WindowAxis x;
};

/// `node` is a convolution or a pooling whose window has the extents `kernel_shape`.
Window2d window_of(const Planner& planner, Node node, Dims kernel_shape);

/// Converts one axis for the shaders. With `counts_pads`, an average also divides by the padding.
Window to_shader_window(const base::WindowAxis& axis, int64_t input_size, bool counts_pads = false);

/// Gives a tensor with one spatial axis a second one, of extent 1, before it.
View as_image(const View& tensor);

/// Returns a tensor of [batch, channel, y, x] with the six axes, and its channels in groups.
View as_grouped_image(const View& tensor, int64_t groups);

/// The views must have six axes, and the Params their two windows. `mode` is a MODE_*.
void dispatch_sliding_window(Planner& planner, ShaderArgs& args, int mode);

}  // namespace hexrun::gpu
