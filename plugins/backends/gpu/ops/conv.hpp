// The parts of a convolution's planning that the transposed convolution uses too.
#pragma once

#include "gpu/ops/window.hpp"

namespace hexrun::gpu {

/// Returns the window of a `conv` or a `conv_transpose` at the shapes that are being planned.
Window2d conv_window(const Planner& planner, const base::Conv& conv);

/// Returns the arguments of a `conv` or a `conv_transpose`, complete but for the two windows. The
/// result has its channels last, and the bias is the first post-op.
ShaderArgs conv_args(Planner& planner, const FusedOp& fused);

/// Dispatches a depthwise convolution directly, and any other as an implicit GEMM.
void dispatch_conv(Planner& planner, ShaderArgs args);

/// Returns every shader that `dispatch_conv` may use.
std::vector<std::string_view> conv_shaders();

/// Returns the layout HWIO: the taps outermost, then the input channels, then the output channels.
/// K and N of the implicit GEMM are then in order, and a vec4 holds four output channels.
Order conv_weights_order(Node node);

}  // namespace hexrun::gpu
