// Launches the kernels in which several threads share each line along the axis `outer`.
#pragma once

#include "gpu/plan/planner.hpp"

namespace hexrun::gpu {

/// The views have six axes. A's `outer` is the line.
void launch_lines(Planner& planner, std::string_view kernel, Work& work);

}  // namespace hexrun::gpu
