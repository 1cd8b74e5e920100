// Launches the kernel that convolutions and matrix products share.
#pragma once

#include "gpu/plan/planner.hpp"

namespace hexrun::gpu {

/// All that `launch_product` may use.
std::vector<std::string_view> product_kernels();

/// The views have six axes, as kernels/product.glsl describes, and the task has its slides.
void launch_product(Planner& planner, Work& work);

/// A slide of one tap that leaves each position where it is.
Slide no_slide(int64_t cells);

}  // namespace hexrun::gpu
